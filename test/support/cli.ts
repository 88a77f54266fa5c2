// Runs the real command line, in folders that are removed when the test ends.
import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { onTestFinished } from 'vitest';
import { runCli } from '../../harness/index.js';

export const CLI = resolve('dist/cli.js');
export const LINUX = process.platform === 'linux';
/** One case of the default matrix, with every step in its cycle. */
export const ONE_CASE = 'legacy-revoke-trim-reset-fresh';
/** The lines that a plan needs before it can allocate. */
export const PROLOGUE =
  'cuInit\ngpu = cuDeviceGet\ncontext = cuDevicePrimaryCtxRetain device=gpu\ncuCtxPushCurrent context=context\n';

export function scratch() {
  const folder = realpathSync.native(mkdtempSync(join(tmpdir(), 'pinprobe-test-')));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 10 }));
  return folder;
}

export function scratchFile(name, content) {
  const path = join(scratch(), name);
  writeFileSync(path, content);
  return path;
}

/** The running process, which is also a promise of its result. */
export function pinprobe(args, options = {}) {
  return execa(process.execPath, [CLI, ...args], { reject: false, all: true, ...options });
}

export function readRecord(out) {
  return JSON.parse(readFileSync(join(out, 'run.json'), 'utf8'));
}

/** Starting Node costs more than most runs do, so only a test that needs its own folder, variables or streams pays it. */
async function inThisProcess(words) {
  const printed = { stdout: '', stderr: '' };
  const collect = (name) => ({ write: (text) => Object.assign(printed, { [name]: printed[name] + text }) });
  const { exitCode } = await runCli(words, { stdout: collect('stdout'), stderr: collect('stderr') });
  return { exitCode, stdout: printed.stdout.replace(/\n$/, ''), stderr: printed.stderr.replace(/\n$/, '') };
}

/** `pinprobe COMMAND --out OUT ARGS...`, into a new folder unless one is given. `first` is the first case. */
export async function runInto([command, ...args], { out = join(scratch(), 'out'), ...options } = {}) {
  const words = [command, '--out', out, ...args];
  const isPlain = Object.values(options).every((value) => value === undefined);
  const { exitCode, stdout, stderr } = await (isPlain ? inThisProcess(words) : pinprobe(words, options));
  const record = existsSync(join(out, 'run.json')) ? readRecord(out) : undefined;
  const read = (name) => readFileSync(join(out, name), 'utf8');
  return { exitCode, stdout, stderr, out, record, first: record?.cases[0], read };
}

export function simulate(fault, args = [], options = {}) {
  return runInto(['run', `--simulate=${fault}`, ...args], options);
}

export function simulatePlan(fault, plan, args = [], options = {}) {
  return simulate(fault, ['--plan', scratchFile('test.plan', plan), ...args], options);
}

/** Resolves to the first truthy value of `look`. A look that throws counts as not yet. */
export async function waitFor(look) {
  for (const started = Date.now(); Date.now() - started < 60_000; await sleep(10)) {
    try {
      const value = look();
      if (value) return value;
    } catch {}
  }
  throw new Error(`Gave up waiting for ${look}`);
}

export function isAlive(pid) {
  try {
    process.kill(pid, 0);
    return !LINUX || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'latin1'));
  } catch {
    return false;
  }
}
