// Reads the events that the plugin in python/pinprobe/ writes, in each process of a pytest session, as they come.

import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { quietly } from '../../shared/errors.js';
import { readPart } from '../../shared/files/read.js';
import { earlyEndSchema } from '../../shared/record/facts.js';
import { PROCESS_FILES, processIdOf } from '../../shared/record/layout.js';
import { importSchema } from '../../shared/record/program.js';
import { PHASES } from '../../shared/record/test.js';
import { getOrMake } from '../../shared/text/group.js';
import { readProgress } from './progress.js';

const time = z.number();
const place = { test: z.string(), phase: z.enum(PHASES), time };
const eventSchema = z.discriminatedUnion('event', [
  z.object({ event: z.literal('missing'), reason: z.string(), time }),
  z.object({ event: z.literal('begin'), ...place, forkedId: z.number().optional() }),
  z.object({
    event: z.literal('end'),
    ...place,
    outcome: z.string(),
    seconds: z.number(),
    message: z.string().optional(),
    traceback: z.string().optional(),
    capture: z.number().optional(),
  }),
  z.object({ event: z.literal('import'), ...importSchema.shape, time }),
  z.object({ event: z.literal('finish'), worker: z.boolean(), early: earlyEndSchema.optional(), time }),
  z.object({ event: z.literal('excuse'), test: z.string(), time }),
  z.object({ event: z.literal('torn-down'), clockNs: z.number(), time }),
  z.object({ event: z.literal('return'), time }),
]);
/** Most passes give only their test's number, and become an `end` event here. */
const lineSchema = z.discriminatedUnion('event', [
  ...eventSchema.options,
  z.object({ event: z.literal('names'), first: z.number(), names: z.array(z.string()) }),
  z.object({ event: z.literal('pass'), number: z.number(), phase: z.enum(PHASES), seconds: z.number(), time }),
]);
export type Event = z.infer<typeof eventSchema> & { processId: number };
export type Begin = Extract<Event, { event: 'begin' }>;

const BATCH_BYTES = 64 << 10;

/** `rest` is a line that has not ended yet, `latestText` the end of what was read, and `time` that of the last event. */
type Position = { offset: number; rest: string; latestText: string; time: number; isRead: boolean };

/** Gets whole lines of a file, which the reader will not read again. */
export type OnRead = (part: { path: string; offset: number; bytes: Buffer }) => void;

export class EventReader {
  private readonly files = new Map<string, Position>();
  /** By process id, and then by the test's number. */
  private readonly names = new Map<number, Map<number, string>>();
  /** Lines that were read while they waited in a progress file, and may yet come in a log. */
  private readonly readEarly = new Set<string>();

  constructor(
    private readonly folder: string,
    private readonly onRead?: OnRead,
  ) {}

  /** All that is new, in small batches, each from the process that is furthest behind. A line that a death cut off is dropped. */
  *readBatches(): Generator<Event[]> {
    for (const file of this.listFiles(PROCESS_FILES.tests))
      this.files.set(file, { offset: 0, rest: '', latestText: '', time: 0, ...this.files.get(file), isRead: false });
    for (;;) {
      const [next] = [...this.files].filter(([, { isRead }]) => !isRead).sort((a, b) => a[1].time - b[1].time);
      if (!next) break;
      yield this.readBatch(...next);
    }
    for (const file of this.listFiles(PROCESS_FILES.progress)) yield this.readWaiting(file);
  }

  /**
   * The tests that are running now, or that their processes died in, except those that only a `begin` event tells of.
   * Call the result once the events up to now have been read, since those have the names.
   */
  noteRunning(): () => Begin[] {
    const found = this.listFiles(PROCESS_FILES.progress).flatMap((file) => {
      const { running } = readProgress(join(this.folder, file));
      return running ? { ...running, processId: processIdOf(file) } : [];
    });
    return () =>
      found.flatMap(({ number, ...rest }) => {
        const test = this.names.get(rest.processId)?.get(number);
        return test === undefined ? [] : { event: 'begin', test, ...rest };
      });
  }

  listProcessIds(): number[] {
    return [...this.files.keys()].map(processIdOf);
  }

  private listFiles(names: RegExp): string[] {
    // The command may have removed the folder. That shows when it has ended.
    return (quietly(() => readdirSync(this.folder)) ?? []).filter((file) => names.test(file));
  }

  private readWaiting(file: string): Event[] {
    const processId = processIdOf(file);
    const { waiting } = readProgress(join(this.folder, file));
    // The process has copied them to its log, and has not yet erased them, or died before it could.
    if (this.files.get(`tests-${processId}.jsonl`)?.latestText.includes(waiting[0] ?? '')) return [];
    return waiting.flatMap((line) => {
      const event = this.readEarly.has(line) ? undefined : this.parseLine(line, processId);
      if (event) this.readEarly.add(line);
      return event ?? [];
    });
  }

  /** Nothing for names, for a damaged line, and for a pass whose name has not been read yet. */
  private parseLine(line: string, processId: number): Event | undefined {
    const parsed = quietly(() => lineSchema.parse(JSON.parse(line)));
    const names = getOrMake(this.names, processId, () => new Map<number, string>());
    if (parsed?.event === 'names') {
      for (const [index, name] of parsed.names.entries()) names.set(parsed.first + index, name);
      return undefined;
    }
    if (parsed?.event !== 'pass') return parsed && Object.assign(parsed, { processId });
    const { number, phase, seconds, time } = parsed;
    const test = names.get(number);
    return test === undefined ? undefined : { event: 'end', test, phase, outcome: 'passed', seconds, time, processId };
  }

  private readBatch(file: string, position: Position): Event[] {
    const path = join(this.folder, file);
    const text = quietly(() => readPart(path, position.offset, BATCH_BYTES).toString('latin1')) ?? '';
    const { length } = text;
    const lines = (position.rest + text).split('\n');
    const rest = lines.pop() ?? '';
    const bytes = Buffer.from(lines.join('\n'), 'latin1');
    this.onRead?.({ path, offset: position.offset - position.rest.length, bytes });
    const processId = processIdOf(file);
    const newLines = lines.filter((line) => !this.readEarly.delete(line));
    const events = newLines.flatMap((line) => this.parseLine(line, processId) ?? []);
    const time = events.at(-1)?.time ?? position.time;
    const latestText = (position.latestText + text).slice(-BATCH_BYTES);
    this.files.set(file, { offset: position.offset + length, rest, latestText, time, isRead: length < BATCH_BYTES });
    return events;
  }
}
