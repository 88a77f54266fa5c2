import { list } from '../../commands/list.js';
import { run } from '../../commands/run.js';
import { type Command, EXIT } from '../command.js';
import type { FlagName } from '../flags.js';
import { present, runOptionsOf } from '../present.js';
import { CASE_FLAGS, runsCases } from './cases.js';

const RUN_FLAGS: readonly FlagName[] = [
  'out',
  'matrix',
  'set',
  'case',
  'plan',
  'cycles',
  'repeat',
  'devices',
  'timeout',
  'stall-timeout',
  'floor',
  'shard',
  ...CASE_FLAGS,
];

export const runCommand: Command = {
  name: 'run',
  summary: 'Run the matrix or a plan, and write the reports to pinprobe-out',
  example: 'pinprobe run --matrix quick --set size=1MiB,16MiB --cycles 50',
  flags: RUN_FLAGS,
  run: runsCases((options) => run(options)),
};

export const listCommand: Command = {
  name: 'list',
  summary: 'Print the cases that the same flags would run',
  example: 'pinprobe list --matrix allocators',
  flags: RUN_FLAGS,
  async run({ flags }, terminal) {
    const cases = await list({ ...runOptionsOf(flags), signal: terminal.signal });
    present({ cases }, () => cases.map(({ id }) => id).join('\n'), flags, terminal);
    return { exitCode: EXIT.passed };
  },
};
