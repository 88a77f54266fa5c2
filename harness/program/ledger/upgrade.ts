// Decodes version 1 of the ledger, which release 0.2 wrote. It had pinned memory only, and no caches or steps.

import { viewOf } from '../../shared/files/read.js';
import { parseOwner } from '../../shared/upgrade/ledger-facts.js';
import { parseStoredTest } from '../trace/upgrade.js';
import type { Change, Holder } from './model.js';
import { emptyContents, UNKNOWN_HOLDER } from './model.js';
import type { ParsedLedger } from './parse.js';
import { forEachRecord, HEAD_BYTES, readLong, readPadded } from './records.js';

export const VERSION_1_HEADER_BYTES = 128;
const HEADER = { startNs: 24, exitNs: 32, seenAliveNs: 40, dropped: 48, failedFrees: 64, thinnedUntilNs: 72, name: 80 };
const [TEXT, STACK, HOLDER, LIBRARY, PIN] = [1, 2, 3, 4, 5];
const [CONTEXT_END, SUM, FAILED_CALL, FAILED_FREE, NOT_REFUSED, SESSION_END] = [7, 8, 9, 10, 11, 12];

export function parseVersion1(header: Buffer, bytes: Buffer): ParsedLedger {
  const figure = (field: keyof typeof HEADER): number => readLong(viewOf(header), HEADER[field]);
  const contents = emptyContents();
  const [texts, holders, changes]: [string[], Holder[], Change[]] = [[''], [UNKNOWN_HOLDER], []];
  const view = viewOf(bytes);
  const word = (at: number): number => bytes.readUInt32LE(at);
  const textAt = (at: number): string => texts[word(at)] ?? '';
  let [latestNs, step, total, highest] = [0, 0, 0, 0];

  const isWhole = forEachRecord(bytes, (type, at, size) => {
    if (type === TEXT) texts.push(readPadded(bytes, at + HEAD_BYTES, at + size));
    else if (type === LIBRARY) contents.notes.push(['library', readPadded(bytes, at + HEAD_BYTES, at + size)]);
    else if (type === STACK && size === 16 && word(at + 8) < contents.stacks.callers.length) {
      contents.stacks.callers.push(word(at + 8));
      contents.stacks.frames.push(textAt(at + 12));
    } else if (type === HOLDER && size === 24) {
      holders.push({ ...UNKNOWN_HOLDER, stack: word(at + 8), owner: readOwner(textAt(at + 12)), api: textAt(at + 16) });
    } else if (type >= PIN && type <= SESSION_END && size === 40) {
      latestNs = readLong(view, at + 8);
      const event = {
        timeNs: latestNs,
        holder: holders[word(at + 16)] ?? UNKNOWN_HOLDER,
        bytes: readLong(view, at + 24),
      };
      const [first, second] = [bytes.readInt32LE(at + 32), bytes.readInt32LE(at + 36)];
      const failure = { ...event, status: first, number: second < 0 ? undefined : second };
      if (type <= SUM) {
        if (first > 0 || second > 0) step++;
        total += event.bytes;
        highest = Math.max(highest, total);
        changes.push({
          ...event,
          isContextEnd: type === CONTEXT_END,
          step,
          roundingBytes: 0,
          count: first,
          pools: second,
        });
      } else if (type === FAILED_CALL) contents.failedCalls.push(failure);
      else if (type === FAILED_FREE) contents.failedFrees.push(failure);
      else if (type === NOT_REFUSED) contents.notes.push(['notRefused', `${event.holder.api} ${first}`]);
      else contents.sessionEndNs = latestNs;
    } else return false;
    return true;
  });

  const runningUntilNs = Math.max(figure('startNs'), latestNs, figure('exitNs') || figure('seenAliveNs'));
  const dropped = figure('dropped') > 0 ? 'lacks calls that its process could not record' : undefined;
  // It did not record how far the total went between the moments that thinning kept.
  const thinned = changes.filter(({ timeNs }) => timeNs <= figure('thinnedUntilNs'));
  const ranges = thinned.flatMap(({ timeNs: untilNs }, index) => {
    const sinceNs = (thinned[index - 1]?.timeNs ?? figure('startNs')) + 1;
    return sinceNs < untilNs ? { memory: 'pinned' as const, sinceNs, untilNs, leastBytes: 0, mostBytes: highest } : [];
  });
  return {
    ...contents,
    changeCount: changes.length,
    changeAt: (index) => changes[index] ?? contents.changeAt(index),
    ranges,
    name: readPadded(header, HEADER.name, VERSION_1_HEADER_BYTES),
    startNs: figure('startNs'),
    runningUntilNs,
    goneNs: runningUntilNs + 1,
    exited: figure('exitNs') > 0,
    stepCount: step,
    failedFreeCount: figure('failedFrees'),
    gap: isWhole ? dropped : 'is damaged',
  };
}

function readOwner(text: string): Holder['owner'] {
  const test = parseStoredTest(text);
  return test && { ...parseOwner(test.name), phase: test.phase };
}
