import { closeSync, openSync, readSync } from 'node:fs';
import { HEADER, HEADER_BYTES, RECORD_BYTES, slotOffset } from './layout.js';
import { type JournalRecord, readRecord } from './record.js';

export type Pulse = {
  /** Changes whenever the process does anything. */
  mark: string;
  callCount: number;
  cyclesCompleted: number;
  /** The most memory held or asked for at once. */
  peakBytes: number;
  newest: JournalRecord | undefined;
};

/** A cheap look at a journal that is being written. Undefined until it exists. */
export function readPulse(path: string): Pulse | undefined {
  let file: number | undefined;
  try {
    file = openSync(path, 'r');
    const header = Buffer.alloc(HEADER_BYTES);
    if (readSync(file, header, 0, HEADER_BYTES, 0) < HEADER_BYTES || header[0] === 0) return undefined;
    const callCount = Number(header.readBigUInt64LE(HEADER.lastSequence));
    const slot = Math.max(0, callCount - 1) % header.readUInt32LE(HEADER.ringCapacity);
    const record = Buffer.alloc(RECORD_BYTES);
    readSync(file, record, 0, RECORD_BYTES, slotOffset(slot));
    const newest = readRecord(record, 0);
    return {
      mark: `${header.toString('hex', HEADER.ending, HEADER.trims)}${newest?.status}`,
      callCount,
      cyclesCompleted: Number(header.readBigUInt64LE(HEADER.cyclesCompleted)),
      peakBytes: Number(header.readBigUInt64LE(HEADER.peakBytes)),
      newest,
    };
  } catch {
    // Not there yet, or a virus scanner has it. The next look may work, and the stall timeout bounds the wait.
    return undefined;
  } finally {
    if (file !== undefined) closeSync(file);
  }
}
