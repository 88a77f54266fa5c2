// Every flag, once. Commands pick theirs by name, and `--config` takes the same names as keys.
import { FACTOR_NAMES } from '../matrix/factors.js';
import { PRESETS } from '../matrix/presets.js';
import type { ProgramOptions } from '../program/programs.js';

export type Flag = {
  /** `switch` takes no value, `optional` one or none, and `list` any number, over one use or several. */
  takes: 'value' | 'list' | 'optional' | 'switch';
  /** The value's name in `--help`. */
  value?: string;
  help: string;
  /** In a config file, it is relative to that file. */
  isPath?: true;
};

export const FLAGS = {
  out: { takes: 'value', value: 'DIR', help: 'Folder to write to', isPath: true },
  matrix: { takes: 'value', value: 'NAME', help: `Which cases: ${Object.keys(PRESETS).join(', ')} (default full)` },
  set: {
    takes: 'list',
    value: 'FACTOR=A,B',
    help: `Replace a factor's values; repeatable. Factors: ${FACTOR_NAMES.toSorted().join(', ')}`,
  },
  case: { takes: 'list', value: 'GLOB', help: 'Only the cases whose id matches; repeatable' },
  plan: { takes: 'value', value: 'FILE', help: 'Run a hand-written plan instead of the matrix', isPath: true },
  cycles: { takes: 'value', value: 'N', help: 'Cycles in each case (default 200)' },
  repeat: { takes: 'value', value: 'N', help: 'Fresh processes for each case (default 1)' },
  devices: { takes: 'list', value: 'all|0,1', help: 'GPUs to run on (default 0)' },
  timeout: { takes: 'value', value: 'TIME', help: 'Limit for one case, or none (default 120s for a probe case)' },
  'stall-timeout': {
    takes: 'value',
    value: 'TIME',
    help: 'Limit for one call (default 20s for a probe case), plus 2s for each GiB pinned',
  },
  floor: { takes: 'value', value: 'SIZE', help: 'Host memory to leave free (default 2GiB or 10%, whichever is more)' },
  shard: { takes: 'value', value: 'I/N', help: 'Run part I of N; `pinprobe report` merges the parts' },
  config: { takes: 'value', value: 'FILE', help: 'Read flags from a JSON file; the command line wins' },
  driver: {
    takes: 'value',
    value: 'LIBRARY',
    help: "Load this library instead of the system's CUDA driver",
    isPath: true,
  },
  simulate: {
    takes: 'optional',
    value: '[FAULT]',
    help: 'Use the simulator, with a fault such as oom:cuMemPoolCreate:after=37',
  },
  probe: {
    takes: 'value',
    value: 'EXECUTABLE',
    help: 'Use a probe from `pinprobe build` instead of compiling one',
    isPath: true,
  },
  repro: { takes: 'switch', help: 'After a failure, shrink it to a reproducer, as `pinprobe repro` does' },
  budget: { takes: 'value', value: 'TIME', help: 'Time for making a reproducer (default 5m)' },
  'keep-private': { takes: 'switch', help: 'Leave names, paths, GPU UUIDs and tokens in repro.zip' },
  name: { takes: 'value', value: 'NAME', help: "Goes into the case's id" },
  junit: { takes: 'list', value: 'GLOB', help: 'Take in the JUnit files that the command writes; repeatable' },
  python: { takes: 'value', value: 'EXE', help: 'The Python that runs pytest (default python, else python3)' },
  'verify-import': {
    takes: 'list',
    value: 'MODULE',
    help: 'Fail unless the tests get this module from an installed distribution; repeatable',
  },
  select: {
    takes: 'list',
    value: 'TESTS',
    help: 'Run these tests in a process of their own; repeatable. A wildcard selects each file',
  },
  trace: { takes: 'value', value: 'memory|all', help: 'Which driver calls of your programs to trace (default memory)' },
  'no-trace': { takes: 'switch', help: 'Trace nothing, and leave CUPTI to a profiler' },
  target: { takes: 'value', value: 'host|win-x64', help: 'The machine to build for (default host)' },
  json: { takes: 'switch', help: 'Print the result as JSON, and progress on standard error' },
} as const satisfies Record<string, Flag>;

export type FlagName = keyof typeof FLAGS;

type ValueOf<Takes> = Takes extends 'list' ? string[] : Takes extends 'switch' ? boolean : string;
/** A bare `optional` flag is the empty string. */
export type FlagValues = { [Name in FlagName]?: ValueOf<(typeof FLAGS)[Name]['takes']> } & {
  /** Only a config file can list these. */
  programs?: ProgramOptions[];
};
