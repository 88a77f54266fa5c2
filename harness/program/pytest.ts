// Starts pytest with the plugin in python/pinprobe/, and reads the events that each of its processes wrote.

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { quietly } from '../errors.js';
import { findProgram } from '../files/path.js';
import { snapshotNotes } from '../journal/notes.js';
import { readJournal } from '../journal/read.js';
import { packageRoot } from '../package.js';
import type { Evidence } from '../record/evidence.js';
import type { PytestSession, ReportedTest, Suite } from '../record/facts.js';
import { PROCESS_FILES, processIdOf } from '../record/layout.js';
import { importSchema, PHASES } from '../record/program.js';
import { classifyText } from '../scan/classify.js';
import { splitByOom } from '../trace/read.js';
import type { Program } from './program.js';
import { summarizeSuite } from './suite.js';

const place = { test: z.string(), phase: z.enum(PHASES), time: z.number() };
const eventSchema = z.discriminatedUnion('event', [
  z.object({ event: z.literal('missing'), reason: z.string() }),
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
  z.object({ event: z.literal('import'), ...importSchema.shape }),
  z.object({ event: z.literal('finish'), worker: z.boolean() }),
]);
type Event = z.infer<typeof eventSchema> & { processId: number };
type End = Event & { event: 'end' };

export function commandForPytest({ python, words, env }: Program): string[] {
  // Isolated Python ignores every PYTHON variable. A crash would lose buffered output, and Windows jobs rely on UTF-8 mode.
  const modes = ['-I', '-u', ...((env.PYTHONUTF8 ?? process.env.PYTHONUTF8) === '1' ? ['-X', 'utf8'] : [])];
  // `python` is the one that a virtual environment and setup-python provide on every OS. Debian has only `python3`.
  const usual = process.platform === 'win32' || findProgram('python') ? 'python' : 'python3';
  return [python ?? usual, ...modes, join(packageRoot(), 'python', 'start_pytest.py'), ...words];
}

export function readPytestSession(folder: string): { pytest: PytestSession; tests: Suite } {
  const processes = readdirSync(folder)
    .filter((file) => PROCESS_FILES.tests.test(file))
    .map((file) => readEvents(join(folder, file), processIdOf(file)));
  const events = processes.flat();
  const imports = events.flatMap((each) => (each.event === 'import' ? [importSchema.parse(each)] : []));
  const ends = events.filter((each) => each.event === 'end').sort((a, b) => a.time - b.time);
  const pytest = {
    missing: events.find((each) => each.event === 'missing')?.reason,
    finished: events.some((each) => each.event === 'finish' && !each.worker),
    running: processes
      .map((own) => own.findLast(({ event }) => event !== 'import'))
      .filter((last) => last?.event === 'begin')
      .sort((a, b) => a.time - b.time)
      .map(({ test, phase, processId }) => ({ name: test, phase, processId })),
    // Every worker checks every module. One failed check stands for them all.
    imports: [
      ...new Map([...imports, ...imports.filter((each) => !each.verified)].map((each) => [each.module, each])).values(),
    ],
  };
  return { pytest, tests: summarizeSuite(gatherTests(ends, folder)) };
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
