// Reads the events that the plugin in python/pinprobe/ wrote, in each process of a pytest session.

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { quietly } from '../errors.js';
import { snapshotNotes } from '../journal/notes.js';
import { readJournal } from '../journal/read.js';
import type { Evidence } from '../record/evidence.js';
import type { PytestSession, ReportedTest, Suite } from '../record/facts.js';
import { earlyEndSchema } from '../record/facts.js';
import { PROCESS_FILES, processIdOf } from '../record/layout.js';
import { importSchema } from '../record/program.js';
import { PHASES } from '../record/test.js';
import { classifyText } from '../scan/classify.js';
import { splitByOom } from '../trace/read.js';
import { summarizeSuite } from './suite.js';

const time = z.number();
const place = { test: z.string(), phase: z.enum(PHASES), time };
const eventSchema = z.discriminatedUnion('event', [
  z.object({ event: z.literal('missing'), reason: z.string(), time }),
  z.object({ event: z.literal('begin'), ...place }),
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
  z.object({ event: z.literal('return'), time }),
]);
type Event = z.infer<typeof eventSchema> & { processId: number };
type End = Event & { event: 'end' };

/** `untilMs` is when we asked the command to stop, by the wall clock. What it did after that is our doing. */
export function readPytestSession(folder: string, untilMs = Infinity): { pytest: PytestSession; tests: Suite } {
  const processes = readdirSync(folder)
    .filter((file) => PROCESS_FILES.tests.test(file))
    .map((file) => readEvents(join(folder, file), processIdOf(file)).filter(({ time }) => 1000 * time <= untilMs));
  const events = processes.flat();
  const imports = events.flatMap((each) => (each.event === 'import' ? [importSchema.parse(each)] : []));
  const ends = events.filter((each) => each.event === 'end').sort((a, b) => a.time - b.time);
  const finish = events.filter((each) => each.event === 'finish').find(({ worker }) => !worker);
  const hadNoSession = events.length > 0 && events.every(({ event }) => event === 'return');
  const pytest = {
    missing: events.find((each) => each.event === 'missing')?.reason,
    finished: finish !== undefined || hadNoSession,
    early: finish?.early,
    ...findUnended(processes, finish !== undefined),
    // Every worker checks every module. One failed check stands for them all.
    imports: [
      ...new Map([...imports, ...imports.filter((each) => !each.verified)].map((each) => [each.module, each])).values(),
    ],
  };
  return { pytest, tests: summarizeSuite(gatherTests(ends, folder)) };
}

/** pytest can get over a worker's death: a plugin runs the test again, or another worker collects the file. */
function findUnended(processes: Event[][], finished: boolean): Pick<PytestSession, 'running' | 'excused'> {
  const events = processes.flat();
  const excuses = events.filter((each) => each.event === 'excuse').map(({ test }) => test);
  const unended = processes
    .filter((own) => !own.some(({ event }) => event === 'finish'))
    .map((own) => own.findLast(({ event }) => event === 'begin' || event === 'end'))
    .filter((last) => last?.event === 'begin')
    .sort((a, b) => a.time - b.time);
  const found: Pick<PytestSession, 'running' | 'excused'> = { running: [], excused: [] };
  for (const { test: name, phase, processId } of unended) {
    const isExcused =
      phase === 'collect'
        ? finished && events.some((each) => each.event === 'end' && each.test === name)
        : excuses.includes(name) && excuses.splice(excuses.indexOf(name), 1).length > 0;
    if (isExcused) found.excused.push({ name, phase });
    else found.running.push({ name, phase, processId });
  }
  return found;
}

/** A line that a death cut off is dropped. */
function readEvents(path: string, processId: number): Event[] {
  return readFileSync(path, 'latin1')
    .split('\n')
    .flatMap((line) => quietly(() => ({ ...eventSchema.parse(JSON.parse(line)), processId })) ?? []);
}

function gatherTests(ends: End[], folder: string): ReportedTest[] {
  const tests = new Map<string, ReportedTest>();
  for (const end of ends) {
    const { test: name, phase, outcome, seconds, message } = end;
    const test: ReportedTest = tests.get(name) ?? { name, outcome: 'skipped', durationMs: 0 };
    test.durationMs += 1000 * seconds;
    if (outcome === 'failed') {
      if (test.outcome !== 'failed') {
        Object.assign(test, { outcome, phase, message });
        tests.delete(name);
      }
      const oom = test.named ? null : classifyText(end.traceback ?? message ?? '');
      if (oom) test.named = { oom, phase, evidence: readCounters(folder, end) };
    } else if (test.outcome !== 'failed') {
      if (outcome === 'passed' && phase === 'call') Object.assign(test, { outcome, message: undefined });
      if (outcome === 'skipped') test.message = message;
    }
    // A passed setup alone says nothing yet.
    if (tests.has(name) || outcome === 'failed' || outcome === 'skipped' || test.outcome === 'passed')
      tests.set(name, test);
  }
  return [...tests.values()];
}

function readCounters(folder: string, { processId, capture }: End): Evidence | undefined {
  const journal = capture === undefined ? undefined : readJournal(join(folder, `counters-${processId}.bin`));
  const notes = journal && splitByOom(journal.notes).get(capture ?? 0);
  return notes && { start: snapshotNotes(notes, 'start') ?? {}, failure: snapshotNotes(notes, 'failure') };
}
