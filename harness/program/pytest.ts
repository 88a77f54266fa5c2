// Starts pytest with the plugin in probe-cpp/pytest/, and reads the events that each of its processes wrote.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import * as z from 'zod';
import { snapshotNotes } from '../journal/notes.js';
import { readJournal } from '../journal/read.js';
import { packageRoot } from '../package.js';
import type { Evidence } from '../record/evidence.js';
import { type Import, importSchema, PHASES, type TestPlace } from '../record/program.js';
import { classifyText } from '../scan/classify.js';
import type { Program } from './programs.js';
import type { SuiteTest } from './suite.js';
import { splitByOom } from './traces.js';

export type PytestSession = {
  /** Why pytest could not be imported. */
  missing: string | undefined;
  /** The first process saw its session to the end. */
  finished: boolean;
  /** In the order they ended, or first failed. */
  tests: SuiteTest[];
  /** The tests that never ended, earliest first. */
  running: (TestPlace & { processId: number })[];
  imports: Import[];
};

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

export function pytestCommand({ python, words, env }: Program): string[] {
  // Isolated Python ignores every PYTHON variable. A crash would lose buffered output, and Windows jobs rely on UTF-8 mode.
  const modes = ['-I', '-u', ...((env.PYTHONUTF8 ?? process.env.PYTHONUTF8) === '1' ? ['-X', 'utf8'] : [])];
  return [python ?? findPython(), ...modes, join(packageRoot(), 'probe-cpp', 'pytest', 'start_pytest.py'), ...words];
}

/** `python` is the one that a virtual environment and setup-python provide on every OS. Debian has only `python3`. */
function findPython(): string {
  const folders = (process.env.PATH ?? '').split(delimiter);
  return process.platform === 'win32' || folders.some((folder) => existsSync(join(folder, 'python')))
    ? 'python'
    : 'python3';
}

export function readPytestSession(folder: string): PytestSession {
  const processes = readdirSync(folder)
    .filter((file) => /^tests-\d+\.jsonl$/.test(file))
    .map((file) => readEvents(join(folder, file), Number(/\d+/.exec(file)?.[0])));
  const events = processes.flat();
  const imports = events.flatMap((each) => (each.event === 'import' ? [importSchema.parse(each)] : []));
  return {
    missing: events.find((each) => each.event === 'missing')?.reason,
    finished: events.some((each) => each.event === 'finish' && !each.worker),
    tests: gatherTests(
      events.filter((each) => each.event === 'end').sort((a, b) => a.time - b.time),
      folder,
    ),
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
}

/** A line that a death cut off is dropped. */
function readEvents(path: string, processId: number): Event[] {
  return readFileSync(path, 'latin1')
    .split('\n')
    .flatMap((line) => {
      try {
        return [{ ...eventSchema.parse(JSON.parse(line)), processId }];
      } catch {
        return [];
      }
    });
}

function gatherTests(ends: End[], folder: string): SuiteTest[] {
  const tests = new Map<string, SuiteTest>();
  for (const end of ends) {
    const { test: name, phase, outcome, seconds, message } = end;
    const test: SuiteTest = tests.get(name) ?? { name, outcome: 'skipped', durationMs: 0 };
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
