// Finding and running the programs of a toolchain.
import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import { execa } from 'execa';
import pTimeout from 'p-timeout';

export type Variables = Record<string, string | undefined>;

/** The full path of a program given by name or path. Unlike Windows itself, it never looks in the current folder. */
export function findProgram(name: string, searchPath = process.env.PATH ?? ''): string | undefined {
  const folders = /[\\/]/.test(name) ? ['.'] : searchPath.split(delimiter).filter(Boolean);
  const windows = process.platform === 'win32';
  const suffixes = windows && !/\.(exe|cmd|bat)$/i.test(name) ? ['.exe', '.cmd', '.bat'] : [''];
  return folders
    .flatMap((folder) => suffixes.map((suffix) => resolve(folder.replace(/^"(.*)"$/, '$1'), name + suffix)))
    .find(isExecutable);
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

type ToolOptions = { cwd?: string; variables?: Variables; signal?: AbortSignal; timeoutMs?: number };
/** `failure` says how it ended, unless that was with exit code 0. */
export type ToolResult = { output: string; failure?: string };

/** Runs a program to its end. `variables` replaces the environment. An abort ends it at once and throws. */
export async function runTool(words: readonly string[], options: ToolOptions = {}): Promise<ToolResult> {
  const { cwd, variables = process.env, signal, timeoutMs = 30 * 60_000 } = options;
  signal?.throwIfAborted();
  const [program = '', ...args] = words;
  // A compiler is a driver with children, which hold the pipes open: on POSIX, end its whole process group.
  const detached = process.platform !== 'win32';
  const child = execa(program, args, {
    cwd,
    env: variables,
    extendEnv: false,
    stdin: 'ignore',
    all: true,
    reject: false,
    detached,
  });
  try {
    const result = await pTimeout(child, { milliseconds: timeoutMs, signal });
    const output = (result.all ?? '').replaceAll('\r\n', '\n');
    if (!result.failed) return { output };
    if (result.exitCode !== undefined) return { output, failure: `exit code ${result.exitCode}` };
    return { output, failure: result.signal ? `ended by ${result.signal}` : `could not start (${result.code})` };
  } catch {
    try {
      if (child.pid) process.kill(detached ? -child.pid : child.pid);
    } catch {
      // It ended by itself meanwhile.
    }
    child.stdout?.destroy();
    child.stderr?.destroy();
    signal?.throwIfAborted();
    return { output: '', failure: `no answer in ${timeoutMs / 1000} s` };
  }
}
