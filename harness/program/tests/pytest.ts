// A pytest session, from its events. They are taken in while it runs, so that a large suite costs little memory, and
// little time when it ends or is cancelled.

import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { readSnapshot } from '../../driver/journal/notes.js';
import { readJournal } from '../../driver/journal/read.js';
import { classifyText } from '../../scan/classify.js';
import { quietly } from '../../shared/errors.js';
import type { ErrorOutput } from '../../shared/record/error-output.js';
import type { Evidence } from '../../shared/record/evidence.js';
import type { PytestSession, ReportedTest, Suite } from '../../shared/record/facts.js';
import { type Import, importSchema } from '../../shared/record/program.js';
import type { PytestEnd } from '../ledger/leftovers.js';
import { readException } from '../output/errors.js';
import { dropLookups } from '../trace/driver-log.js';
import { splitByFailure } from '../trace/failures.js';
import { type Begin, type Event, EventReader, type OnRead } from './events.js';
import { clipMessage, MOST_LISTED, SuiteTally } from './suite.js';

export type PytestFacts = { pytest: PytestSession; tests: Suite; end: PytestEnd };
type Of<Name> = Extract<Event, { event: Name }>;

const LOOK_EVERY_MS = 100;
/** The longest that reading may keep signals and the program's output waiting. */
const TURN_MS = 50;
const CANCELLED_TURNS = 4;
/** Processes are read a batch at a time, so details are held for somewhat more tests than are listed. */
const MOST_DETAILED = 1.2 * MOST_LISTED;
/** Later failures are judged by their message alone. */
const MOST_RAISED = 200;

/** Of a session that has ended. */
export function readPytestSession(folder: string): PytestFacts {
  const session = new Session(folder);
  session.catchUp(Infinity);
  return session.summarize();
}

export type PytestWatch = {
  stop: () => void;
  /** We are asking the command to stop, so what it does from now on is our doing. Returns a way to take that back. */
  ignoreRest: () => () => void;
  /** For a run that is cancelled, and must report at once. */
  soFar: () => PytestFacts;
  /** Reads what is left. `isCut`: it was cancelled with much still to read. */
  finish: (signal: AbortSignal | undefined) => Promise<PytestFacts & { isCut: boolean }>;
};

export function watchPytest(folder: string, onRead?: OnRead): PytestWatch {
  const session = new Session(folder, onRead);
  const timer = setInterval(() => session.catchUp(TURN_MS), LOOK_EVERY_MS);
  function summarize(isCut: boolean): PytestFacts & { isCut: boolean } {
    const { pytest, ...rest } = session.summarize();
    return { pytest: isCut ? { ...pytest, running: [] } : pytest, ...rest, isCut };
  }
  return {
    stop: () => clearInterval(timer),
    ignoreRest: () => session.ignoreRest(),
    soFar: () => summarize(!session.catchUp(CANCELLED_TURNS * TURN_MS)),
    async finish(signal) {
      let turnsLeft = CANCELLED_TURNS;
      while (turnsLeft > 0 && !session.catchUp(TURN_MS)) {
        if (signal?.aborted) turnsLeft--;
        await nextTurn();
      }
      return summarize(turnsLeft === 0);
    },
  };
}

class Session {
  private readonly reader: EventReader;
  /** When we asked the command to stop, by the wall clock, and the tests that were running then. */
  private stopped: { wallMs: number; listRunning: () => Begin[] } | undefined;
  /** `time` is when a test first failed, else when it first had an outcome. */
  private readonly tests = new Map<string, ReportedTest & { time: number }>();
  /** How long the tests that have no outcome yet have taken. */
  private readonly setupMs = new Map<string, number>();
  private readonly detailed = { oom: 0, failed: 0, skipped: 0 };
  private raisedCount = 0;
  /** The OOM of a test that will only be counted. */
  private anyOom: ReportedTest['named'];
  /** By process, the phase that has begun and not ended, where only the events tell of it. */
  private readonly begun = new Map<number, Begin>();
  private readonly collected = new Set<string>();
  private readonly excuses: string[] = [];
  private readonly imports = new Map<string, Import>();
  private readonly seen = new Set<Event['event']>();
  private readonly forkedTests = new Map<number, string>();
  private endNs: number | undefined;
  private missing: string | undefined;
  private finish: Of<'finish'> | undefined;
  private readonly finishedProcesses = new Set<number>();
  /** Processes whose file of counters had no room for a capture, and so has none for later ones. */
  private readonly fullProcesses = new Set<number>();

  constructor(
    private readonly folder: string,
    onRead?: OnRead,
  ) {
    this.reader = new EventReader(folder, onRead);
  }

  ignoreRest(): () => void {
    this.stopped = { wallMs: Date.now(), listRunning: this.reader.noteRunning() };
    return () => {
      this.stopped = undefined;
    };
  }

  /** Whether it read all that there is. */
  catchUp(forMs: number): boolean {
    const untilMs = this.stopped?.wallMs ?? Infinity;
    const startedMs = performance.now();
    for (const events of this.reader.readBatches()) {
      for (const event of events) if (1000 * event.time <= untilMs) this.add(event);
      if (performance.now() - startedMs > forMs) return false;
    }
    return true;
  }

  summarize(): PytestFacts {
    const tally = new SuiteTally();
    for (const test of [...this.tests.values()].sort((a, b) => a.time - b.time)) tally.add(test);
    const hadNoSession = this.seen.size === 1 && this.seen.has('return');
    const pytest = {
      missing: this.missing,
      finished: this.finish !== undefined || hadNoSession,
      early: this.finish?.early,
      ...this.findUnended(),
      imports: [...this.imports.values()],
    };
    return {
      pytest,
      tests: tally.summarize(),
      end: { processIds: this.reader.listProcessIds(), forkedTests: this.forkedTests, endNs: this.endNs },
    };
  }

  private add(event: Event): void {
    this.seen.add(event.event);
    switch (event.event) {
      case 'missing':
        this.missing ??= event.reason;
        break;
      case 'begin':
        this.begun.set(event.processId, event);
        if (event.forkedId) this.forkedTests.set(event.forkedId, event.test);
        break;
      case 'end':
        this.begun.delete(event.processId);
        if (event.phase === 'collect') this.collected.add(event.test);
        this.addEnd(event);
        break;
      case 'import':
        // Every worker checks every module. One failed check stands for them all.
        if (this.imports.get(event.module)?.verified !== false)
          this.imports.set(event.module, importSchema.parse(event));
        break;
      case 'finish':
        this.finishedProcesses.add(event.processId);
        if (!event.worker) this.finish ??= event;
        break;
      case 'torn-down':
        this.endNs = Math.max(this.endNs ?? 0, event.clockNs);
        break;
      case 'excuse':
        this.excuses.push(event.test);
    }
  }

  private addEnd(end: Of<'end'>): void {
    const { test: name, phase, outcome, seconds, message, time } = end;
    const test = this.tests.get(name) ?? { name, outcome: 'skipped', durationMs: this.setupMs.get(name) ?? 0, time };
    this.setupMs.delete(name);
    test.durationMs += 1000 * seconds;
    if (outcome === 'failed') {
      const oom = test.named ? null : classifyText(end.traceback ?? message ?? '');
      const isNews = oom !== null || test.outcome !== 'failed';
      const isDetailed = isNews && this.detailed[oom ? 'oom' : 'failed']++ < MOST_DETAILED;
      if (test.outcome !== 'failed' && this.raisedCount++ < MOST_RAISED) test.raised = readRaised(end);
      if (test.outcome !== 'failed')
        Object.assign(test, { outcome, phase, time, message: isDetailed ? keep(message) : undefined });
      if (oom && isDetailed)
        this.anyOom = { oom: structuredClone(oom), phase, evidence: quietly(() => this.readCounters(end)) };
      if (oom) test.named = this.anyOom;
    } else if (test.outcome !== 'failed') {
      if (outcome === 'passed' && phase === 'call') Object.assign(test, { outcome, message: undefined });
      if (outcome === 'skipped' && this.detailed.skipped++ < MOST_DETAILED) test.message = keep(message);
    }
    // A passed setup alone says nothing yet.
    if (outcome === 'failed' || outcome === 'skipped' || test.outcome === 'passed') this.tests.set(name, test);
    else this.setupMs.set(name, test.durationMs);
  }

  private readCounters({ processId, capture }: Of<'end'>): Evidence | undefined {
    if (capture === undefined || this.fullProcesses.has(processId)) return undefined;
    const journal = readJournal(join(this.folder, `counters-${processId}.bin`));
    const notes = journal && splitByFailure(journal.notes).get(capture);
    if (journal && !notes) this.fullProcesses.add(processId);
    if (!notes) return undefined;
    const driverLog = dropLookups(notes.get('driver.log'));
    return { start: readSnapshot(notes, 'start') ?? {}, failure: readSnapshot(notes, 'failure'), driverLog };
  }

  /** pytest can get over a worker's death: a plugin runs the test again, or another worker collects the file. */
  private findUnended(): Pick<PytestSession, 'running' | 'excused'> {
    const excuses = [...this.excuses];
    const listRunning = this.stopped?.listRunning ?? this.reader.noteRunning();
    const unended = [...this.begun.values(), ...listRunning()]
      .filter(({ processId }) => !this.finishedProcesses.has(processId))
      .sort((a, b) => a.time - b.time);
    const found: Pick<PytestSession, 'running' | 'excused'> = { running: [], excused: [] };
    for (const { test: name, phase, processId } of unended) {
      const isExcused =
        phase === 'collect'
          ? this.finish !== undefined && this.collected.has(name)
          : excuses.includes(name) && excuses.splice(excuses.indexOf(name), 1).length > 0;
      if (isExcused) found.excused.push({ name, phase });
      else found.running.push({ name, phase, processId });
    }
    return found;
  }
}

/** A copy, since a slice would keep the whole text alive. */
function keep(message: string | undefined): string | undefined {
  return message && structuredClone(clipMessage(message));
}

function readRaised({ traceback = '', message = '', processId }: Of<'end'>): ErrorOutput | undefined {
  const error = readException(traceback, message);
  return error && { ...error, processId };
}
