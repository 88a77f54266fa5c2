import { list } from '../../commands/list.js';
import { run } from '../../commands/run.js';
import { type Command, EXIT } from '../command.js';
import type { FlagName } from '../flags.js';
import { present, presentRecord, runOptionsOf, withProgress } from '../present.js';
import { THEN_REPRO_FLAGS, thenRepro } from './repro.js';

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
  'trace',
  'no-trace',
  'config',
  'driver',
  'simulate',
  'probe',
  ...THEN_REPRO_FLAGS,
  'json',
];

export const runCommand: Command = {
  name: 'run',
  summary: 'Run the matrix or a plan, and write the reports to pinprobe-out',
  example: 'pinprobe run --matrix quick --set size=1MiB,16MiB --cycles 50',
  flags: RUN_FLAGS,
  run: ({ flags }, terminal) =>
    thenRepro(flags, terminal, async () => {
      const record = await withProgress(flags, terminal, (observer) => run({ ...runOptionsOf(flags), ...observer }));
      return presentRecord(record, flags, terminal);
    }),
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
