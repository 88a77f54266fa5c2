import { exec, pytest } from '../../commands/programs.js';
import type { Command } from '../command.js';
import type { FlagName } from '../flags.js';
import { presentRecord, runOptionsOf, withProgress } from '../present.js';
import { THEN_REPRO_FLAGS, thenRepro } from './repro.js';

const COMMON_FLAGS: readonly FlagName[] = [
  'out',
  'name',
  'repeat',
  'timeout',
  'stall-timeout',
  'trace',
  'no-trace',
  'config',
  'driver',
  'simulate',
  'probe',
  ...THEN_REPRO_FLAGS,
  'json',
];

export const execCommand: Command = {
  name: 'exec',
  passes: 'CMD...',
  summary: 'Run your own command as a case, and trace its driver calls',
  example: 'pinprobe exec --timeout 10m -- python train.py',
  flags: ['junit', ...COMMON_FLAGS],
  run: ({ flags, passed }, terminal) =>
    thenRepro(flags, terminal, async () => {
      const record = await withProgress(flags, terminal, (observer) =>
        exec(passed, { ...runOptionsOf(flags), ...observer }),
      );
      return presentRecord(record, flags, terminal);
    }),
};

export const pytestCommand: Command = {
  name: 'pytest',
  passes: 'ARGS...',
  summary: 'Run pytest in isolated Python as a case, and trace its driver calls',
  example: 'pinprobe pytest --verify-import cuda.core -- tests -k pinned',
  flags: ['python', 'verify-import', 'select', 'case', 'shard', ...COMMON_FLAGS],
  run: ({ flags, passed }, terminal) =>
    thenRepro(flags, terminal, async () => {
      const record = await withProgress(flags, terminal, (observer) =>
        pytest(passed, { ...runOptionsOf(flags), verifyImport: flags['verify-import'], ...observer }),
      );
      return presentRecord(record, flags, terminal);
    }),
};
