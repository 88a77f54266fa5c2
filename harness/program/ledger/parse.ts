// Decodes the ledger that probe-cpp/ledger/format.h describes.

import { viewOf } from '../../shared/files/read.js';
import type { Change, Contents, FailureRecord, Holder, Ledger } from './model.js';
import { emptyContents, nameDevice, UNKNOWN_HOLDER } from './model.js';
import { forEachRecord, HEAD_BYTES, readLong, readPadded } from './records.js';

export const LEDGER_VERSION = 2;
export const HEADER_BYTES = 160;
export const HEADER = {
  version: 8,
  span: 16,
  startNs: 24,
  exitNs: 32,
  lockRunningNs: 40,
  lockGoneNs: 48,
  processRunningNs: 56,
  processGoneNs: 64,
  dropped: 72,
  moveCount: 80,
  steps: 88,
  failedFreeCount: 96,
  name: 104,
};

/** By number from 1, each with the size of its fixed part. */
const TYPES = [
  ['text', 8],
  ['stack', 16],
  ['holder', 32],
  ['note', 8],
  ['change', 56],
  ['context-end', 56],
  ['sum', 56],
  ['range', 48],
  ['failed-call', 48],
  ['failed-free', 48],
  ['session-end', 16],
  ['keepers', 16],
  ['main-end', 16],
  ['given-up', 56],
  ['gpu-keepers', 16],
  ['gauge', 16],
  ['reported-oom', 48],
] as const;
const MEMORIES = ['pinned', 'gpu', 'managed'] as const;
const OWNER_KINDS = ['process', 'test', 'fixture', 'import', 'cache'] as const;
const PHASES = [undefined, 'setup', 'call', 'teardown'] as const;

export type ParsedLedger = Omit<Ledger, 'processId'>;

export function parseLedger(header: Buffer, records: Buffer): ParsedLedger {
  const figure = (field: keyof typeof HEADER): number => readLong(viewOf(header), HEADER[field]);
  const { isWhole, latestNs, ...contents } = parseRecords(records);
  const exitNs = figure('exitNs');
  const noted = contents.notes.find(([key]) => key === 'gap')?.[1];
  const dropped = figure('dropped') > 0 ? 'lacks calls that its process could not record' : undefined;

  // A lock is let go at an exec, and means the same in every container. A process id only fills in where it is silent.
  const lockedUntilNs = Math.max(figure('startNs'), latestNs, exitNs || figure('lockRunningNs'));
  const sightings = exitNs > 0 ? [lockedUntilNs + 1] : [figure('lockGoneNs'), figure('processGoneNs')];
  const goneNs = Math.min(...sightings.filter((timeNs) => timeNs > lockedUntilNs));
  const seenNs = figure('processRunningNs');
  return {
    ...contents,
    name: readPadded(header, HEADER.name, HEADER_BYTES),
    startNs: figure('startNs'),
    runningUntilNs: seenNs < goneNs ? Math.max(lockedUntilNs, seenNs) : lockedUntilNs,
    goneNs,
    exited: exitNs > 0,
    stepCount: figure('steps'),
    failedFreeCount: figure('failedFreeCount'),
    gap: isWhole ? (noted ?? dropped) : 'is damaged',
  };
}

/** Up to the first record that is not whole. */
function parseRecords(bytes: Buffer): Contents & { isWhole: boolean; latestNs: number } {
  const contents = emptyContents();
  const { callers, frames } = contents.stacks;
  const [texts, holders, changes]: [string[], Holder[], number[]] = [[''], contents.holders, []];
  const view = viewOf(bytes);
  const word = (at: number): number => view.getUint32(at, true);
  const signed = (at: number): number => view.getInt32(at, true);
  const long = (at: number): number => readLong(view, at);
  const textAt = (at: number): string => texts[word(at)] ?? '';
  const holderAt = (at: number): Holder => holders[word(at)] ?? UNKNOWN_HOLDER;
  const memoryAt = (at: number): Holder['memory'] => MEMORIES[bytes.readUInt8(at)] ?? 'pinned';

  function readHolder(at: number): Holder {
    const kind = OWNER_KINDS[bytes.readUInt8(at + 25)] ?? 'process';
    const phase = PHASES[bytes.readUInt8(at + 26)];
    return {
      stack: word(at + 8),
      owner: kind === 'process' || kind === 'cache' ? undefined : { kind, name: textAt(at + 12), phase },
      api: textAt(at + 16),
      cache: textAt(at + 20) || undefined,
      isIdle: kind === 'cache',
      memory: memoryAt(at + 24),
      device: memoryAt(at + 24) === 'gpu' ? nameDevice(contents.notes, bytes.readUInt8(at + 27)) : undefined,
    };
  }
  const readFailure = (at: number): FailureRecord => ({
    timeNs: long(at + 8),
    holder: holderAt(at + 16),
    status: signed(at + 20),
    bytes: Number(bytes.readBigUInt64LE(at + 32)),
    number: word(at + 40),
  });
  const changeAt = (index: number): Change => readChange(changes[index] ?? 0);
  function readChange(at: number): Change {
    return {
      isContextEnd: TYPES[view.getUint16(at + 4, true) - 1]?.[0] === 'context-end',
      timeNs: long(at + 8),
      holder: holderAt(at + 16),
      step: word(at + 20),
      address: long(at + 24),
      bytes: long(at + 32),
      roundingBytes: long(at + 40),
      count: signed(at + 48),
      pools: signed(at + 52),
    };
  }

  let latestNs = 0;
  const isWhole = forEachRecord(bytes, (number, at, size) => {
    const [type, fixedSize] = TYPES[number - 1] ?? [];
    if (!type || size < fixedSize) return false;
    if (type === 'text') texts.push(readPadded(bytes, at + HEAD_BYTES, at + size));
    else if (type === 'holder') holders.push(readHolder(at));
    else if (type === 'stack') {
      if (word(at + 8) >= callers.length) return false;
      callers.push(word(at + 8));
      frames.push(textAt(at + 12));
    } else if (type === 'note') {
      const [key = '', value = ''] = readPadded(bytes, at + HEAD_BYTES, at + size).split(/=(.*)/s);
      contents.notes.push([key, value]);
    } else if (type === 'range') {
      const [sinceNs, untilNs, leastBytes, mostBytes] = [long(at + 8), long(at + 16), long(at + 24), long(at + 32)];
      contents.ranges.push({ memory: memoryAt(at + 40), sinceNs, untilNs, leastBytes, mostBytes });
    } else {
      latestNs = long(at + 8);
      if (type === 'failed-call') contents.failedCalls.push(readFailure(at));
      else if (type === 'failed-free') contents.failedFrees.push(readFailure(at));
      else if (type === 'reported-oom') contents.reportedOoms.push(readFailure(at));
      else if (type === 'gauge')
        contents.gauges.push({ timeNs: latestNs, json: readPadded(bytes, at + fixedSize, at + size) });
      else if (type === 'session-end') contents.sessionEndNs = latestNs;
      else if (type === 'given-up') contents.givenUp.push(readChange(at));
      else if (type === 'main-end') contents.mainEndNs = latestNs;
      else if (type === 'keepers' || type === 'gpu-keepers') {
        const memory = type === 'keepers' ? 'pinned' : 'gpu';
        contents.keepers.push({ timeNs: latestNs, memory, json: readPadded(bytes, at + fixedSize, at + size) });
      } else changes.push(at);
    }
    return true;
  });
  return { ...contents, changeCount: changes.length, changeAt, isWhole, latestNs };
}
