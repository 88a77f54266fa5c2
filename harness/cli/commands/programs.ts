import { exec, pytest } from '../../commands/programs.js';
import type { Command } from '../command.js';
import type { FlagName } from '../flags.js';
import { CASE_FLAGS, runsCases } from './cases.js';

const COMMON_FLAGS: readonly FlagName[] = ['out', 'name', 'repeat', 'timeout', 'stall-timeout', ...CASE_FLAGS];

export const execCommand: Command = {
  name: 'exec',
  passes: 'CMD...',
  summary: 'Run your own command as a case, and trace its driver calls',
  example: 'pinprobe exec --timeout 10m -- python train.py',
  flags: ['junit', ...COMMON_FLAGS],
  run: runsCases((options, { passed }) => exec(passed, options)),
};

export const pytestCommand: Command = {
  name: 'pytest',
  passes: 'ARGS...',
  summary: 'Run pytest in isolated Python as a case, and trace its driver calls',
  example: 'pinprobe pytest --verify-import cuda.core -- tests -k pinned',
  flags: ['python', 'verify-import', 'select', 'case', 'shard', ...COMMON_FLAGS],
  run: runsCases((options, { flags, passed }) => pytest(passed, { ...options, verifyImport: flags['verify-import'] })),
};
