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
import { readProgress } from './progress.js';

const time = z.number();
const place = { test: z.string(), phase: z.enum(PHASES), time };
const beginSchema = z.object({ event: z.literal('begin'), ...place, forkedId: z.number().optional() });
const eventSchema = z.discriminatedUnion('event', [
  z.object({ event: z.literal('missing'), reason: z.string(), time }),
  beginSchema,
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
export type Event = z.infer<typeof eventSchema> & { processId: number };
export type Begin = Extract<Event, { event: 'begin' }>;

const BATCH_BYTES = 64 << 10;

/** `rest` is a line that has not ended yet, `latestText` the end of what was read, and `time` that of the last event. */
type Position = { offset: number; rest: string; latestText: string; time: number; isRead: boolean };

/** Gets whole lines of a file, which the reader will not read again. */
export type OnRead = (part: { path: string; offset: number; bytes: Buffer }) => void;

export class EventReader {
  private readonly files = new Map<string, Position>();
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

  /** The tests that are running now, or that their processes died in, except those that only a `begin` event tells of. */
  listRunning(): Begin[] {
    return this.listFiles(PROCESS_FILES.progress).flatMap((file) => {
      const begin = beginSchema.safeParse(readProgress(join(this.folder, file)).running).data;
      return begin ? { ...begin, processId: processIdOf(file) } : [];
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
    const lines = waiting.filter((line) => !this.readEarly.has(line));
    for (const line of lines) this.readEarly.add(line);
    return parseLines(lines, processId);
  }

  private readBatch(file: string, position: Position): Event[] {
    const path = join(this.folder, file);
    const text = quietly(() => readPart(path, position.offset, BATCH_BYTES).toString('latin1')) ?? '';
    const { length } = text;
    const lines = (position.rest + text).split('\n');
    const rest = lines.pop() ?? '';
    const bytes = Buffer.from(lines.join('\n'), 'latin1');
    this.onRead?.({ path, offset: position.offset - position.rest.length, bytes });
    const newLines = lines.filter((line) => !this.readEarly.delete(line));
    const events = parseLines(newLines, processIdOf(file));
    const time = events.at(-1)?.time ?? position.time;
    const latestText = (position.latestText + text).slice(-BATCH_BYTES);
    this.files.set(file, { offset: position.offset + length, rest, latestText, time, isRead: length < BATCH_BYTES });
    return events;
  }
}

function parseLines(lines: readonly string[], processId: number): Event[] {
  return lines.flatMap(
    (line) => quietly(() => Object.assign(eventSchema.parse(JSON.parse(line)), { processId })) ?? [],
  );
}
