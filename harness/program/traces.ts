// Reads what the tracer left in a case's folder. probe-cpp/tracer/ooms.h describes its notes.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../errors.js';
import { findBoundary } from '../journal/calls.js';
import { type Notes, snapshotNotes } from '../journal/notes.js';
import { type Journal, readJournal } from '../journal/read.js';
import { type JournalRecord, RECORD_BYTES, readRecord } from '../journal/record.js';
import type { Snapshot } from '../record/evidence.js';
import { type Holding, PHASES, type TestPlace } from '../record/program.js';

export const TRACE_FILES = /^trace-[\d-]+\.bin$/;

export type TracedOom = {
  file: string;
  index: number;
  record: JournalRecord;
  test: TestPlace | undefined;
  /** The same call worked later. */
  recovered: boolean;
  /** Its own evidence, under the names that the probe uses. */
  notes: Notes;
};

/** One process, without its ring. */
export type Trace = {
  file: string;
  processId: number;
  /** It ran its exit handlers. */
  exited: boolean;
  /** Why it traced nothing. */
  problem: string | undefined;
  /** It met more different OOMs than it has room for. */
  isFull: boolean;
  /** With the repeats that `ooms` leaves out. */
  oomCount: number;
  ooms: TracedOom[];
  /** The counters during its cuInit. */
  start?: Snapshot | undefined;
  /** The call in flight, else the last. */
  last: JournalRecord | undefined;
};

/**
 * One process's calls. For an OOM they end at that call, which is also `failure`, and the notes are those of that OOM.
 * The history was cut when `callCount` exceeds the number of records. Undefined when the file is gone.
 */
export function readTrace(path: string, oomIndex: number | undefined): Journal | undefined {
  const journal = readJournal(path);
  const oom = journal && listOoms(journal, '').find(({ index }) => index === oomIndex);
  if (!journal || !oom) return journal && { ...journal, cyclesCompleted: 0, failure: undefined };
  const record = { ...oom.record, tolerated: false };
  return {
    ...journal,
    cyclesCompleted: 0,
    callCount: record.sequence,
    records: [...journal.records.filter(({ sequence }) => sequence < record.sequence), record],
    failure: { kind: 'status', record },
    notes: new Map(oom.notes),
  };
}

export function listTraces(folder: string): Trace[] {
  return readdirSync(folder)
    .filter((file) => TRACE_FILES.test(file))
    .flatMap((file) => summarize(folder, file) ?? []);
}

function summarize(folder: string, file: string): Trace | undefined {
  try {
    const journal = readJournal(join(folder, file));
    if (!journal) return undefined;
    return {
      file,
      processId: journal.processId,
      exited: journal.ending === 'completed',
      problem: journal.notes.get('trace.problem'),
      isFull: journal.notes.has('trace.full'),
      oomCount: journal.cyclesCompleted,
      start: snapshotNotes(journal.notes, 'start'),
      ooms: listOoms(journal, file),
      last: findBoundary({ ...journal, failure: undefined }),
    };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    const problem = error.message.replace(/\.$/, '');
    return { file, processId: 0, exited: false, problem, isFull: false, oomCount: 0, ooms: [], last: undefined };
  }
}

function listOoms({ notes }: Journal, file: string): TracedOom[] {
  return [...splitByOom(notes)].flatMap(([index, own]) => {
    const bytes = Buffer.from(own.get('call.record') ?? '', 'hex');
    const record = bytes.length === RECORD_BYTES ? readRecord(bytes, 0) : undefined;
    if (!record) return [];
    return [
      { file, index, record, test: parseTest(own.get('call.test')), recovered: own.has('call.recovered'), notes: own },
    ];
  });
}

/** The notes under each `oomN.`, joined by those that belong to no OOM. */
export function splitByOom(notes: Notes): Map<number, Notes> {
  const shared = [...notes].filter(([key]) => !/^oom\d/.test(key));
  const groups = new Map<number, Map<string, string>>();
  for (const [key, value] of notes) {
    const [, index, rest] = /^oom(\d+)\.(.+)/.exec(key) ?? [];
    if (rest) groups.set(Number(index), (groups.get(Number(index)) ?? new Map(shared)).set(rest, value));
  }
  return groups;
}

/** PYTEST_CURRENT_TEST. A very long name has lost its end, and its phase with it. */
function parseTest(text: string | undefined): TestPlace | undefined {
  if (text === undefined) return undefined;
  const phase = PHASES.find((known) => text.endsWith(` (${known})`));
  return phase ? { name: text.slice(0, -phase.length - 3), phase } : { name: text.replace(/\uFFFD+$/, '') };
}

export function readHoldings({ notes }: TracedOom): Holding[] {
  return [...notes].flatMap(([key, value]): Holding[] => {
    const [, api, location, count, bytes] = (key.startsWith('live.') && /^(\w+) (\w+) (\d+) (\d+)$/.exec(value)) || [];
    if (!api) return [];
    return [{ api, location: location === 'host' ? 'host' : 'device', count: Number(count), bytes: Number(bytes) }];
  });
}
