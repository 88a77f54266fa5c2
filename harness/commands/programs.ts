import type { ProgramOptions } from '../program/programs.js';
import type { RunRecord } from '../record/schema.js';
import type { Observer } from '../run/conduct.js';
import type { RunOptions } from '../run/options.js';
import { run } from './run.js';

type Common = Observer &
  Pick<RunOptions, 'out' | 'repeat' | 'timeout' | 'stallTimeout' | 'probe' | 'driver' | 'simulate' | 'trace'> &
  Pick<ProgramOptions, 'name' | 'cwd' | 'env'>;
export type ExecOptions = Common & Pick<ProgramOptions, 'junit'>;
export type PytestOptions = Common &
  Pick<ProgramOptions, 'python' | 'verifyImport' | 'select'> &
  Pick<RunOptions, 'case' | 'shard'>;

/** Runs a command, with no shell, as the one case of a run. Errors are as for `run`. */
export function exec(command: readonly string[], options: ExecOptions = {}): Promise<RunRecord> {
  const { name, cwd, env, junit, ...rest } = options;
  return run({ ...rest, matrix: 'none', programs: [{ exec: command, name, cwd, env, junit }] });
}

/** Runs pytest in isolated Python: one case, or one for each selection. */
export function pytest(args: readonly string[], options: PytestOptions = {}): Promise<RunRecord> {
  const { name, cwd, env, python, verifyImport, select, ...rest } = options;
  return run({ ...rest, matrix: 'none', programs: [{ pytest: args, name, cwd, env, python, verifyImport, select }] });
}
