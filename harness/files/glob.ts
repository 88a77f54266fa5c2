import { readdirSync, realpathSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import picomatch from 'picomatch';
import { globSync } from 'tinyglobby';
import { errorCode, quietly, reasonOf, UserError } from '../errors.js';

const WINDOWS = process.platform === 'win32';

/** Whether all of an id matches, in any letter case. `*` is any run, `?` one character, `[a-c]` a set, `{a,b}` either. */
export function matchesGlob(pattern: string, id: string): boolean {
  const options = { bash: true, dot: true, nocase: true, nonegate: true, posix: true, windows: false };
  return pattern !== '' && picomatch.isMatch(id, pattern, options);
}

export function hasWildcard(pattern: string): boolean {
  return picomatch.scan(withSlashes(pattern)).isGlob;
}

/**
 * The files that a pattern names, in natural order (`2.log` before `10.log`); none is an empty list. `**` is any depth
 * of folders. A file that has the pattern's very name wins. As in a shell, wildcards pass over names that start with a
 * dot. Letter case counts, except on Windows. A relative pattern starts at `base`.
 */
export function expandGlob(pattern: string, base = ''): string[] {
  const place = (path: string): string => (base === '' ? path : resolve(base, path));
  if (quietly(() => statSync(place(pattern)).isDirectory()) === false) return [place(pattern)];
  const { base: fixed, glob } = picomatch.scan(withSlashes(pattern), { nonegate: true });
  const folder = place(/^[a-z]:$/i.test(fixed) ? `${fixed}/` : fixed || '.');
  const options = { cwd: folder, expandDirectories: false, caseSensitiveMatch: !WINDOWS };
  const files = glob
    ? listingStrictly((fs) => globSync(glob, { ...options, fs })).map((file) => join(folder, file))
    : [];
  // A file that links lead to in several ways is named once, by its shortest path.
  const once = new Map(files.sort((a, b) => b.length - a.length).map((file) => [realpathSync(file), file]));
  return [...once.values()].sort(new Intl.Collator('en', { numeric: true }).compare);
}

/** tinyglobby passes over a folder that it cannot list, and what is in there would count as clean. */
function listingStrictly(search: (fs: { readdirSync: typeof readdirSync }) => string[]): string[] {
  let problem: UserError | undefined;
  const list = (...given: Parameters<typeof readdirSync>): unknown => {
    try {
      return readdirSync(...given);
    } catch (error) {
      if (!['ENOENT', 'ENOTDIR', 'ELOOP'].includes(errorCode(error) ?? ''))
        problem ??= new UserError(`Cannot list the folder ${given[0]}: ${reasonOf(error)}.`);
      return [];
    }
  };
  const files = search({ readdirSync: list as typeof readdirSync });
  if (problem) throw problem;
  return files;
}

function withSlashes(pattern: string): string {
  return WINDOWS ? pattern.replaceAll('\\', '/') : pattern;
}
