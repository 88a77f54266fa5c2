import { type Dirent, readdirSync, statSync } from 'node:fs';
import { join, parse, resolve } from 'node:path';
import { errorCode, reasonOf, UserError } from '../errors.js';

/** Whether all of `text` matches, in any letter case. `*` is any run, `?` one character, `[a-c]` a set, `{a,b}` either. */
export function matchesGlob(pattern: string, text: string): boolean {
  const [wanted, given] = [pattern.toLowerCase(), text.toLowerCase()];
  return wanted === given || expandBraces(wanted).some((choice) => matchesName(choice, given));
}

/**
 * The files that a pattern names, in natural order (`2.log` before `10.log`); none is an empty list. `**` is any depth
 * of folders. A file that has the pattern's very name wins. As in a shell, wildcards pass over names that start with a
 * dot, and `**` follows no links. Letter case counts, except on Windows. A relative pattern starts at `base`.
 */
export function expandGlob(pattern: string, base = ''): string[] {
  const literal = base === '' ? pattern : resolve(base, pattern);
  if (isFile(literal)) return [literal];
  const files = expandBraces(pattern).flatMap((choice) => {
    const { root } = parse(choice);
    const segments = choice.slice(root.length).split(process.platform === 'win32' ? /[\\/]+/ : /\/+/);
    return findFiles(root || base, segments.at(-1) === '**' ? [...segments, '*'] : segments);
  });
  return [...new Set(files)].sort(new Intl.Collator('en', { numeric: true }).compare);
}

export function hasWildcard(pattern: string): boolean {
  return /[*?]|\[.+\]|\{.*,.*\}/.test(pattern);
}

function findFiles(folder: string, segments: string[]): string[] {
  const [segment, ...rest] = segments;
  if (segment === undefined) return isFile(folder) ? [folder] : [];
  if (!hasWildcard(segment)) return findFiles(join(folder, segment), rest);
  const entries = listFolder(folder).filter(({ name }) => segment.startsWith('.') || !name.startsWith('.'));
  if (segment === '**') {
    const below = entries.filter((entry) => entry.isDirectory());
    return [...findFiles(folder, rest), ...below.flatMap(({ name }) => findFiles(join(folder, name), segments))];
  }
  const fold = (text: string): string => (process.platform === 'win32' ? text.toLowerCase() : text);
  return entries
    .filter(({ name }) => name === segment || matchesName(fold(segment), fold(name)))
    .flatMap(({ name }) => findFiles(join(folder, name), rest));
}

function listFolder(folder: string): Dirent[] {
  try {
    return readdirSync(folder || '.', { withFileTypes: true });
  } catch (error) {
    if (['ENOENT', 'ENOTDIR', 'ELOOP'].includes(errorCode(error) ?? '')) return [];
    throw new UserError(`Cannot list the folder ${folder || '.'}: ${reasonOf(error)}.`);
  }
}

function isFile(path: string): boolean {
  try {
    return !statSync(path).isDirectory();
  } catch (error) {
    // Whoever opens it will say why it cannot be read. Dropping it here would hide it.
    return errorCode(error) === 'EACCES';
  }
}

function expandBraces(pattern: string): string[] {
  const group = /\{([^{}]*,[^{}]*)\}/.exec(pattern);
  if (!group) return [pattern];
  const [before, after] = [pattern.slice(0, group.index), pattern.slice(group.index + group[0].length)];
  return (group[1] ?? '').split(',').flatMap((choice) => expandBraces(before + choice + after));
}

/** Goes back only to the latest `*`, so no pattern takes exponential time. */
function matchesName(pattern: string, text: string): boolean {
  const tokens = pattern.match(/\[[!^]?[^\]]+\]|./gsu) ?? [];
  const characters = [...text];
  let next = 0;
  let star = -1;
  let resumeAt = 0;
  for (let index = 0; index < characters.length; ) {
    const token = tokens[next];
    if (token === '*') {
      star = next++;
      resumeAt = index;
    } else if (token !== undefined && matchesCharacter(token, characters[index] ?? '')) {
      next++;
      index++;
    } else if (star >= 0) {
      next = star + 1;
      index = ++resumeAt;
    } else return false;
  }
  return tokens.slice(next).every((token) => token === '*');
}

function matchesCharacter(token: string, character: string): boolean {
  const set = /^\[([!^]?)(.+)\]$/su.exec(token);
  if (!set) return token === '?' || token === character;
  const ranges = [...(set[2] ?? '').matchAll(/(.)(?:-(.))?/gsu)];
  return ranges.some(([, low = '', high = low]) => low <= character && character <= high) === (set[1] === '');
}
