// A command that we stop may go on making calls, in its handlers or in other threads. Those are our doing.

import type { Journal } from '../../driver/journal/read.js';
import type { JournalRecord } from '../../driver/journal/record.js';

/** The moment when we asked a command to stop. */
export type Stop = {
  /** By the tracer's clock. */
  clockNs: bigint;
  /** The traces whose processes were running. */
  running: ReadonlySet<string>;
};

/** The calls as they stood at `clockNs`, ending at the one that had been in flight longest. */
export function cutAtStop(journal: Journal, clockNs: bigint): Journal {
  const records = journal.records
    .filter(({ startNs }) => startNs <= clockNs)
    .map((record): JournalRecord => {
      const returnedLater = record.startNs + BigInt(record.durationNs ?? 0) > clockNs;
      return returnedLater ? { ...record, status: null, durationNs: null, outputs: [] } : record;
    });
  const oldest = records.findIndex(({ status }) => status === null);
  return { ...journal, records: oldest < 0 ? records : records.slice(0, oldest + 1) };
}
