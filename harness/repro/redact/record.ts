// What the bundle's run.json holds. A program's output, arguments and variables turn up in many fields, and no pattern
// finds every secret in them. So this lists what the diagnosis needs, and any other field is left out.

import { win32 } from 'node:path';
import { diagnose } from '../../diagnosis/diagnose.js';
import { VARIABLES } from '../../machine/host.js';
import type { Evidence } from '../../record/evidence.js';
import type { Frame } from '../../record/frame.js';
import type { Pinned, ProgramRecord } from '../../record/program.js';
import type { CaseRecord, RunRecord } from '../../record/schema.js';
import type { TestPlace } from '../../record/test.js';
import { isProgramKind } from '../../record/vocabulary.js';

/** `shown` is the failed case as the bundle has it. */
export type Evidenced = { record: RunRecord; shown: CaseRecord };

/** pytest's `tests/test_io.py::TestReader::test_frames`, up to its parameters or its phase. */
const TEST_ID = /^[\w./\\-]+\.py(?:::[\p{L}\p{N}_]+)+(?=$|[[ ])/u;

/** The run as if it had been this one case, so that `pinprobe report evidence` reads it. */
export function narrowRecord(record: RunRecord, failed: CaseRecord, withOutput: boolean): Evidenced {
  // The other cases have no place here, and `problem` may quote one of them.
  const narrowed = diagnose({
    ...pick(record, 'schemaVersion', 'tool', 'runId', 'complete', 'cancelled', 'simulated', 'startedAt', 'durationMs'),
    folder: 'evidence',
    settings: {
      ...pick(record.settings, 'matrix', 'factors', 'cycles', 'repeat', 'rerunArguments', 'driver', 'simulate'),
      ...pick(record.settings, 'timeoutMs', 'stallTimeoutMs', 'floorBytes'),
    },
    shards: null,
    environment: {
      ...pick(record.environment, 'platform', 'osRelease', 'arch', 'hostname', 'node', 'wsl', 'container'),
      ...pick(record.environment, 'compiler', 'driver', 'devices', 'counters', 'variables'),
    },
    problem: null,
    notices: withOutput ? record.notices : [],
    // A case of the probe's holds no word of the user's program.
    cases: [withOutput || !isProgramKind(failed.kind) ? failed : keepOfCase(failed)],
  });
  return { record: narrowed, shown: narrowed.cases[0] ?? failed };
}

/** A record may come from another version, or from anyone. */
export function keepListedVariables(record: RunRecord): RunRecord {
  const listed = Object.entries(record.environment.variables).filter(([name]) => VARIABLES.includes(name));
  return { ...record, environment: { ...record.environment, variables: Object.fromEntries(listed) } };
}

/** A test's name in the source, without the values that it was given. Any other name is the program's own text. */
export function shortenTestName(name: string): string {
  const id = TEST_ID.exec(name)?.[0];
  return id === undefined ? '<test>' : `${id}${name[id.length] === '[' ? '[...]' : ''}`;
}

/** Which OOM is to blame was judged from the program's words, so the judgement is kept and `facts` are not. */
function keepOfCase(failed: CaseRecord): CaseRecord {
  return {
    // A pytest case is named after the arguments that select its tests.
    id: failed.kind === 'pytest' ? 'pytest' : failed.id,
    ...pick(failed, 'kind', 'device', 'factors', 'outcome', 'cyclesPlanned', 'cyclesCompleted', 'durationMs'),
    ...pick(failed, 'boundary', 'lastCalls', 'tries', 'shownTry', 'crash'),
    evidence: failed.evidence && keepOfEvidence(failed.evidence),
    program: failed.program && keepOfProgram(failed.program),
  };
}

/** The driver's log names the files and kernels that the program gave it. */
function keepOfEvidence(evidence: Evidence): Evidence {
  return pick(evidence, 'start', 'failure', 'location');
}

function keepOfProgram(program: ProgramRecord): ProgramRecord {
  const { command, test, oom, handledOoms: handled, tests, pinned, failedPins } = program;
  return {
    // Windows' rules take either slash.
    command: [win32.basename(command[0] ?? ''), ...(command.length > 1 ? ['<arguments>'] : [])],
    ...pick(program, 'exitCode', 'tracing', 'trace'),
    test: test && keepOfPlace(test),
    oom: oom && pick(oom, 'source', 'kind', 'cascade', 'holdings', 'limit'),
    handledOoms: handled?.call && {
      ...pick(handled, 'count', 'call'),
      test: handled.test && keepOfPlace(handled.test),
      evidence: handled.evidence && keepOfEvidence(handled.evidence),
    },
    pinned: pinned && keepOfPinned(pinned),
    failedPins: failedPins?.map((pin) => ({
      ...pick(pin, 'api', 'status', 'bytes'),
      stack: pin.stack.map(keepOfFrame),
      test: pin.test && keepOfPlace(pin.test),
    })),
    tests: tests && { ...pick(tests, 'passed', 'failed', 'skipped'), listed: [] },
    warnings: [],
  };
}

function keepOfPinned(pinned: Pinned): Pinned {
  return {
    ...pick(pinned, 'peakBytes', 'at', 'atMs', 'heldBytes', 'otherTestsBytes', 'complete', 'caches'),
    holders: pinned.holders.map((holder) => ({
      ...pick(holder, 'bytes', 'count', 'pools', 'api', 'testCount'),
      stack: holder.stack.map(keepOfFrame),
      tests: [...new Set(holder.tests.map(shortenTestName))],
      // A process is named after a variable of its own.
      processes: holder.processes.filter((name) => /^(?:rank |gw|pid )\d{1,10}$/.test(name)),
    })),
    byTest: pinned.byTest.map((share) => ({ test: shortenTestName(share.test), ...pick(share, 'bytes', 'pools') })),
  };
}

function keepOfFrame(frame: Frame): Frame {
  return pick(frame, 'file', 'line', 'function', 'module', 'offset', 'library');
}

function keepOfPlace({ name, phase }: TestPlace): TestPlace {
  return { name: shortenTestName(name), phase };
}

function pick<Source extends object, Key extends keyof Source>(source: Source, ...keys: Key[]): Pick<Source, Key> {
  return Object.fromEntries(keys.map((key) => [key, source[key]])) as Pick<Source, Key>;
}
