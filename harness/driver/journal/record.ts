// One fixed-size record of the journal.
import { viewOf } from '../../shared/files/read.js';
import { RECORD } from './layout.js';

export type JournalRecord = {
  sequence: number;
  api: string;
  startNs: bigint;
  bytes: number;
  cycle: number | null;
  /** 0 in the probe, which has one thread. */
  thread: number;
  /** 0 when the call came from no plan. */
  line: number;
  fromHelper: boolean;
  /** True if a failing status was expected and did not fail the case. */
  tolerated: boolean;
  /** True if the call was made after the first failure, to collect evidence. */
  forEvidence: boolean;
  /** In the order of the step's signature. */
  arguments: bigint[];
  /** Null while the call has not returned. */
  status: number | null;
  durationNs: number | null;
  /** Empty unless the call succeeded. */
  outputs: bigint[];
};

/** Undefined for an empty slot, and for one whose first half was cut off, since that call was never made. */
export function readRecord(bytes: Buffer, at: number): JournalRecord | undefined {
  const view = viewOf(bytes);
  if (!passesCheck(view, at, 0, RECORD.beginCheck)) return undefined;
  const status = passesCheck(view, at, RECORD.durationNs, RECORD.endCheck)
    ? view.getInt32(at + RECORD.status, true)
    : null;
  const cycle = view.getInt32(at + RECORD.cycle, true);
  const flags = view.getUint16(at + RECORD.flags, true);
  return {
    sequence: Number(view.getBigUint64(at, true)),
    api: bytes.toString(
      'latin1',
      at + RECORD.api,
      Math.min(bytes.indexOf(0, at + RECORD.api) >>> 0, at + RECORD.beginCheck),
    ),
    startNs: view.getBigUint64(at + RECORD.startNs, true),
    bytes: Number(view.getBigUint64(at + RECORD.bytes, true)),
    cycle: cycle < 0 ? null : cycle,
    thread: view.getUint32(at + RECORD.thread, true),
    line: view.getUint32(at + RECORD.line, true),
    fromHelper: (flags & 1) !== 0,
    tolerated: (flags & 2) !== 0,
    forEvidence: (flags & 4) !== 0,
    arguments: readWords(view, at + RECORD.arguments, Math.min(6, view.getUint16(at + RECORD.argumentCount, true))),
    status,
    durationNs: status === null ? null : Number(view.getBigUint64(at + RECORD.durationNs, true)),
    outputs: readWords(view, at + RECORD.outputs, status === 0 ? 2 : 0),
  };
}

function readWords(view: DataView, at: number, count: number): bigint[] {
  const words = new Array<bigint>(count);
  for (let index = 0; index < count; index++) words[index] = view.getBigUint64(at + 8 * index, true);
  return words;
}

/** Zeroes a call's outputs, and updates its checksum. */
export function eraseOutputs(bytes: Buffer, at: number): void {
  const returned = passesCheck(viewOf(bytes), at, RECORD.durationNs, RECORD.endCheck);
  bytes.fill(0, at + RECORD.outputs, at + RECORD.endCheck);
  if (!returned) return;
  const [low, high] = fletcherSum(viewOf(bytes), at, RECORD.durationNs, RECORD.endCheck);
  bytes.writeInt32LE(low, at + RECORD.endCheck);
  bytes.writeInt32LE(high, at + RECORD.endCheck + 4);
}

function passesCheck(view: DataView, at: number, from: number, check: number): boolean {
  if (view.getInt32(at + check + 4, true) >= 0) return false;
  const [low, high] = fletcherSum(view, at, from, check);
  return low === view.getInt32(at + check, true) && high === view.getInt32(at + check + 4, true);
}

/** A checksum is zero until its half of the record is complete. One that is set but wrong means later damage. */
export function isAltered(bytes: Buffer, at: number): boolean {
  const isSet = (check: number): boolean => bytes.readBigUInt64LE(at + check) !== 0n;
  if (!passesCheck(viewOf(bytes), at, 0, RECORD.beginCheck)) return isSet(RECORD.beginCheck);
  return isSet(RECORD.endCheck) && !passesCheck(viewOf(bytes), at, RECORD.durationNs, RECORD.endCheck);
}

/** Fletcher's sum of the words from `from` up to the check itself, started from the sequence number. */
function fletcherSum(view: DataView, at: number, from: number, check: number): [number, number] {
  let low = view.getInt32(at, true);
  let high = 0;
  for (let offset = from; offset < check; offset += 4) {
    low = (low + view.getInt32(at + offset, true)) | 0;
    high = (high + low) | 0;
  }
  return [low, high | 0x8000_0000];
}
