// What the commands that run cases have in common.
import type { RunRecord } from '../../record/schema.js';
import type { Observer } from '../../run/conduct.js';
import type { Command, Invocation } from '../command.js';
import type { FlagName } from '../flags.js';
import { presentRecord, runOptionsOf, withProgress } from '../present.js';
import { THEN_REPRO_FLAGS, thenRepro } from './repro.js';

export const CASE_FLAGS: readonly FlagName[] = [
  'trace',
  'no-trace',
  'config',
  'driver',
  'simulate',
  'probe',
  ...THEN_REPRO_FLAGS,
  'json',
];

type Start = (options: ReturnType<typeof runOptionsOf> & Observer, invocation: Invocation) => Promise<RunRecord>;

/** A command's body: runs the cases with progress, shows the record, and makes a reproducer if one was asked for. */
export function runsCases(start: Start): Command['run'] {
  return (invocation, terminal) => {
    const { flags } = invocation;
    return thenRepro(flags, terminal, async () => {
      const record = await withProgress(flags, terminal, (observer) =>
        start({ ...runOptionsOf(flags), ...observer }, invocation),
      );
      return presentRecord(record, flags, terminal);
    });
  };
}
