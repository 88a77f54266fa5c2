// The user's own programs as cases: what may be asked, and its checked form.
import { existsSync, statSync } from 'node:fs';
import { parse, relative, resolve } from 'node:path';
import { UserError } from '../errors.js';
import { readTimeoutMs } from '../run/values.js';
import { expandGlob, hasWildcard } from '../text/glob.js';
import { cite } from '../text/printable.js';
import { splitWords } from '../text/split.js';

type Texts = string | readonly string[] | undefined;

/** One of `exec` and `pytest`, and the flags of that command. */
export type ProgramOptions = {
  exec?: readonly string[] | undefined;
  pytest?: readonly string[] | undefined;
  name?: string | undefined;
  cwd?: string | undefined;
  env?: Readonly<Record<string, string>> | undefined;
  timeout?: number | string | undefined;
  /** `memory`, `all` or `off`. */
  trace?: string | undefined;
  junit?: Texts;
  python?: string | undefined;
  verifyImport?: Texts;
  select?: Texts;
};

const TRACE_MODES = ['memory', 'all', 'off'] as const;

export type Program = {
  id: string;
  kind: 'exec' | 'pytest';
  /** The command, or pytest's arguments. */
  words: string[];
  cwd: string;
  env: Readonly<Record<string, string>>;
  /** Undefined when it has none of its own, null for no limit. */
  timeoutMs: number | null | undefined;
  trace: (typeof TRACE_MODES)[number];
  junit: string[];
  python: string | undefined;
  verifyImports: string[];
};

/** Each selection of a pytest entry becomes a program of its own. Ids are made unique. */
export function checkPrograms(entries: readonly ProgramOptions[]): Program[] {
  const taken = new Set<string>();
  return entries.flatMap(checkProgram).map((program) => {
    let { id } = program;
    for (let copy = 2; taken.has(id); copy++) id = `${program.id}-${copy}`;
    taken.add(id);
    return { ...program, id };
  });
}

function checkProgram(options: ProgramOptions): Program[] {
  const { exec, pytest, name, python, timeout, env = {} } = options;
  if ((exec === undefined) === (pytest === undefined))
    throw new UserError('A program needs either exec, with its command, or pytest, with its arguments.');
  if (exec && !exec[0]) throw new UserError('exec needs a command. For example: pinprobe exec -- python train.py');
  const words = [...(exec ?? pytest ?? [])];
  if ([...words, ...Object.entries(env).flat()].some((word) => word.includes('\0')))
    throw new UserError('A command and its environment cannot hold a zero byte.');
  const cwd = resolve(options.cwd ?? '.');
  if (!existsSync(cwd) || !statSync(cwd).isDirectory()) throw new UserError(`cwd ${cwd} is not a folder.`);
  const trace = TRACE_MODES.find((mode) => mode === (options.trace ?? 'memory').toLowerCase());
  if (!trace) throw new UserError(`--trace takes ${TRACE_MODES.join(', ')}, got ${cite(options.trace ?? '')}.`);
  const verifyImports = listOf(options.verifyImport).flatMap((text) => text.split(/[\s,]+/));
  const odd = verifyImports.find((module) => !/^[\p{ID_Start}_]\p{ID_Continue}*(?:\.\p{ID_Continue}+)*$/u.test(module));
  if (odd !== undefined) throw new UserError(`--verify-import takes a module such as cuda.core, got ${cite(odd)}.`);
  const selections = listOf(options.select).flatMap((text) => expandSelection(text, cwd));
  if (exec && (python !== undefined || verifyImports.length > 0 || selections.length > 0))
    throw new UserError('python, verify-import and select go with pytest, not with exec.');
  const junit = listOf(options.junit);
  if (pytest && junit.length > 0)
    throw new UserError('junit goes with exec: the tests of pytest are known without it.');

  const kind = exec ? 'exec' : 'pytest';
  const timeoutMs = timeout === undefined ? undefined : readTimeoutMs(timeout);
  const common = { kind, cwd, env, timeoutMs, trace, junit, python, verifyImports } as const;
  const title = name ?? (exec ? parse(exec[0] ?? '').name : '');
  return (selections.length > 0 ? selections : [[]]).map((selection) => ({
    ...common,
    id: slugOf([kind, title, ...selection]),
    words: [...words, ...selection],
  }));
}

/** A path or a test's id is one word whatever it holds, and a wildcard selects each file. The rest is arguments. */
function expandSelection(text: string, cwd: string): string[][] {
  if (existsSync(resolve(cwd, text.split('::')[0] ?? ''))) return [[text]];
  const words = splitWords('--select', text);
  if (words.length === 0) throw new UserError('--select needs a path, a test or pytest arguments.');
  if (words.length > 1 || text.startsWith('-') || text.includes('::') || !hasWildcard(text)) return [words];
  const files = expandGlob(text, cwd).map((file) => relative(cwd, file));
  if (files.length === 0) throw new UserError(`--select ${cite(text)} matches no file.`);
  return files.map((file) => [file]);
}

function listOf(texts: Texts): string[] {
  return [texts ?? []].flat();
}

/** The end of a long selection tells more than its start. */
function slugOf([kind = '', ...words]: string[]): string {
  const text = words.join(' ').toLowerCase();
  const rest = (text.replace(/\.py\b/g, '').match(/[a-z0-9]+/g) ?? []).join('-').slice(-60);
  return [kind, rest.replace(/^-/, '')].filter(Boolean).join('-');
}
