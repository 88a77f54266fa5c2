// What a caller may ask of a run, and its checked form.
import { UserError } from '../errors.js';
import type { NativeChoice } from '../machine/native.js';
import { chooseLevels, parseAssignments } from '../matrix/levels.js';
import type { Levels } from '../matrix/presets.js';
import { type PlanFile, readPlanFile } from '../plan/file.js';
import { MAX_CYCLES } from '../plan/plan.js';
import { checkPrograms, type Program, type ProgramOptions } from '../program/programs.js';
import { cite } from '../text/printable.js';
import { splitList } from '../text/quantity.js';
import { readBytes, readCount, readDevices, readDurationMs, readShard, readTimeoutMs, type Shard } from './values.js';

/** Each is the flag of the same name, and takes what the flag takes. A bare number of time is seconds. */
export type RunOptions = {
  out?: string | undefined;
  matrix?: string | undefined;
  set?: readonly string[] | Readonly<Record<string, string | number | readonly (string | number)[]>> | undefined;
  case?: string | readonly string[] | undefined;
  plan?: string | undefined;
  cycles?: number | string | undefined;
  repeat?: number | string | undefined;
  devices?: string | number | readonly (string | number)[] | undefined;
  timeout?: number | string | undefined;
  stallTimeout?: number | string | undefined;
  floor?: number | string | undefined;
  shard?: string | undefined;
  driver?: string | undefined;
  simulate?: boolean | string | undefined;
  probe?: string | undefined;
  /** The user's own programs, which run after the matrix. With `matrix: 'none'` they run alone. */
  programs?: readonly ProgramOptions[] | undefined;
  /** For the programs that do not say. */
  trace?: string | undefined;
};

export type RunRequest = NativeChoice & {
  out: string;
  matrix: string;
  /** Only what `--set` gave. */
  set: Levels;
  levels: Levels;
  patterns: string[];
  plan: (PlanFile & { path: string }) | undefined;
  cycles: number;
  repeat: number;
  /** Undefined when none was named: device 0. */
  devices: 'all' | number[] | undefined;
  /** Undefined when none was given, null for no limit. */
  timeoutMs: number | null | undefined;
  stallTimeoutMs: number;
  /** `--stall-timeout` was given, so it holds for programs too. */
  limitsStalls: boolean;
  programs: Program[];
  floorBytes: number | null;
  shard: Shard | undefined;
};

export const DEFAULTS = {
  out: 'pinprobe-out',
  matrix: 'full',
  cycles: 200,
  timeoutMs: 120_000,
  stallTimeoutMs: 20_000,
};

export function checkOptions(options: RunOptions): RunRequest {
  const matrix = options.matrix?.toLowerCase() ?? DEFAULTS.matrix;
  const set = parseAssignments(assignmentsOf(options.set));
  if (options.plan !== undefined && (options.matrix !== undefined || Object.keys(set).length > 0)) {
    throw new UserError('--plan runs instead of the matrix, so it goes with neither --matrix nor --set.');
  }
  const plan = options.plan === undefined ? undefined : { ...readPlanFile(options.plan), path: options.plan };
  if (plan?.plan.cycles === 0 && options.cycles !== undefined) {
    throw new UserError(`--cycles sets the count of the repeat block, and ${plan.path} has none.`);
  }
  const programs = checkPrograms(options.programs?.map((each) => ({ trace: options.trace, ...each })) ?? []);
  if (matrix === 'none' && (programs.length === 0 || Object.keys(set).length > 0)) {
    throw new UserError('--matrix none runs only the programs of --config, so it needs some, and takes no --set.');
  }
  return {
    programs,
    ...checkNativeChoice(options),
    out: options.out ?? DEFAULTS.out,
    matrix,
    set,
    levels: plan || matrix === 'none' ? {} : chooseLevels(matrix, set),
    // A comma inside braces belongs to the pattern.
    patterns: [options.case ?? []].flat().flatMap((text) => text.match(/(?:\{[^}]*\}|[^\s,])+/g) ?? ['']),
    plan,
    cycles:
      options.cycles === undefined
        ? (plan?.plan.cycles ?? DEFAULTS.cycles)
        : readCount('cycles', options.cycles, MAX_CYCLES),
    repeat: readCount('repeat', options.repeat ?? 1, 10_000),
    devices: options.devices === undefined ? undefined : readDevices(splitList([options.devices].flat().join(','))),
    timeoutMs: options.timeout === undefined ? undefined : readTimeoutMs(options.timeout),
    limitsStalls: options.stallTimeout !== undefined,
    stallTimeoutMs:
      options.stallTimeout === undefined
        ? DEFAULTS.stallTimeoutMs
        : readDurationMs('stall-timeout', options.stallTimeout),
    floorBytes: options.floor === undefined ? null : readBytes('floor', options.floor),
    shard: options.shard === undefined ? undefined : readShard(options.shard),
  };
}

export function checkNativeChoice({ probe, driver, simulate }: RunOptions): NativeChoice {
  const faults = faultsOf(simulate);
  if (faults !== undefined && driver !== undefined) {
    throw new UserError(`--simulate replaces the driver, so it cannot go with --driver ${cite(driver)}.`);
  }
  return { probe, driver, simulate: faults };
}

function faultsOf(simulate: RunOptions['simulate']): NativeChoice['simulate'] {
  if (typeof simulate !== 'boolean') return simulate;
  return simulate ? '' : undefined;
}

/** `--set` in either of its forms, as `FACTOR=A,B` words. */
export function assignmentsOf(set: RunOptions['set']): readonly string[] {
  if (set === undefined || Array.isArray(set)) return set ?? [];
  return Object.entries(set).map(([name, values]) => `${name}=${[values].flat().join(',')}`);
}
