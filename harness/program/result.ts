// From the facts of one try to its result.
import { join } from 'node:path';
import { describeCall } from '../journal/calls.js';
import { readEvidence } from '../journal/evidence.js';
import { machineNotes } from '../journal/notes.js';
import type { Call, Evidence } from '../record/evidence.js';
import type { ProgramRecord } from '../record/program.js';
import type { TryResult } from '../record/schema.js';
import { CUDA_ERROR_OUT_OF_MEMORY, formatTest, isFailure } from '../record/vocabulary.js';
import { describeLastCalls } from '../supervisor/outcome.js';
import { type Blame, blameProcess, blameTests, ranIn } from './blame.js';
import { type Ending, judgeEnding } from './ending.js';
import { dropLookups, type Facts, readDriverOoms } from './facts.js';
import { recordTests, type SuiteTest } from './suite.js';
import { readHoldings, readTrace, type TracedOom } from './traces.js';
import { judgeTracing, listWarnings } from './warnings.js';

type Result = Omit<TryResult, 'durationMs'> & { program: ProgramRecord };
type Details = Pick<Result, 'outcome' | 'message' | 'boundary' | 'lastCalls'> &
  Partial<Omit<Result, 'program'>> & {
    program: Partial<ProgramRecord>;
  };

const CALLS_SHOWN = 12;
const LOCATIONS = { pinned: 'host', device: 'device', ambiguous: undefined } as const;

/** `misuse` says why the run must not pass, although this case did not fail. */
export function judgeProgram(facts: Facts): { result: Result; misuse: string | undefined } {
  const { exit, tests, traces, pytest, outputTail } = facts;
  const ending = judgeEnding(facts);
  const ooms = traces.flatMap((trace) => trace.ooms).sort((a, b) => Number(a.record.startNs - b.record.startNs));
  const oomTests = blameTests(tests ?? [], ooms);
  const blame =
    ending.outcome === 'mismatch' ? undefined : ([...oomTests.values()][0] ?? blameEnding(facts, ending, ooms));
  const details = blame ? describeOom(facts, ending, blame, ooms, oomTests) : describeOther(facts, ending);
  const program: ProgramRecord = {
    command: facts.command,
    ...(exit?.type === 'exited' && { exitCode: exit.code }),
    tracing: judgeTracing(facts),
    ...details.program,
    handledOoms: describeHandled(facts, blame, ooms),
    ...(tests && { tests: recordTests(tests, new Set(oomTests.keys())) }),
    ...(pytest?.imports.length && { imports: pytest.imports }),
    warnings: listWarnings(facts, details.message),
  };
  const showsOutput = details.outcome !== 'passed' && outputTail !== '';
  return {
    result: { ...details, cyclesCompleted: 0, program, ...(showsOutput && { outputTail }) },
    misuse: ending.misuse && ending.message,
  };
}

/** A hang or a kill is a failure of its own, whatever came before. So is a test that failed in other words. */
function blameEnding(
  facts: Facts,
  { outcome, test, abrupt, interrupted, crash }: Ending,
  ooms: TracedOom[],
): Blame | undefined {
  const { printed, endedNs, pytest, exit } = facts;
  const words = { printed, endedNs, tail: crash ? '' : facts.outputTail };
  if (interrupted || !['error', 'crashed', 'incomplete'].includes(outcome)) return undefined;
  if (exit?.type === 'exited' && exit.code === 0 && !abrupt) return undefined;
  if (test && !abrupt) {
    const [first] = pytest ? [] : printed.examples.filter((oom) => oom.test !== null && !oom.testPassed);
    return first && blameProcess({ ...words, printed: { ...printed, examples: [first] } }, ooms);
  }
  const own = ooms.filter((oom) => (test ? ranIn(oom, test) : !pytest || !oom.test));
  // Under pytest, what earlier tests printed has been judged with those tests.
  const blame = blameProcess(pytest?.tests.length ? { ...words, printed: { count: 0, examples: [] } } : words, own);
  return blame && { ...blame, test: blame.test ?? test };
}

function describeOom(
  facts: Facts,
  ending: Ending,
  { traced, named, test, evidence }: Blame,
  ooms: TracedOom[],
  oomTests: Map<SuiteTest, Blame>,
): Details {
  const laterCalls = traced ? ooms.length - ooms.indexOf(traced) - 1 : 0;
  const laterOoms = named?.test || !traced ? facts.printed.count - 1 : laterCalls;
  const cascade = oomTests.size > 0 ? oomTests.size - 1 : laterOoms;
  const location = traced?.notes.get('request.location');
  const tracedKind = location === 'host' ? 'pinned' : 'device';
  const kind = location ? tracedKind : (named?.kind ?? 'ambiguous');
  const oom = { text: named?.text, kind, cascade: Math.max(0, cascade) } as const;
  const doubt = named
    ? !traced && !test && 'Without a trace of this OOM, it is not known whether the program had handled it.'
    : `The program named no OOM, but ${oomTests.size > 0 ? 'that test failed' : 'it failed soon'} after this one, and the call had not worked since.`;
  const common = {
    outcome: 'oom',
    message: [doubt, ending.abrupt && describeAftermath(ending)].filter(Boolean).join(' ') || undefined,
    crash: ending.crash,
  } as const;

  const journal = traced && readTrace(join(facts.folder, traced.file), traced.index);
  if (traced && journal) {
    const trace = { file: traced.file, oomIndex: traced.index };
    return {
      ...common,
      ...describeLastCalls(journal, CALLS_SHOWN),
      evidence: { ...readEvidence(journal), driverLog: dropLookups(journal.notes.get('driver.log')) },
      program: { test, trace, oom: { ...oom, source: 'trace', holdings: readHoldings(traced) } },
    };
  }
  // The log has no sizes and no tests. It names the call only when all that ran out were the same call.
  const logged = ooms.length === 0 ? readDriverOoms(facts.folder) : [];
  const first = logged.every(({ api }) => api === logged[0]?.api) ? logged[0] : undefined;
  const api = first?.api ?? named?.api;
  // cuInit is never traced, but the tracer is loaded and reads the counters in the course of it.
  const failure = api === 'cuInit' ? facts.traces.find(({ last }) => !last)?.start : undefined;
  return {
    ...common,
    boundary: api ? untracedCall(api, named?.sizeBytes ?? undefined) : null,
    lastCalls: [],
    evidence: {
      start: machineNotes(facts.launcherNotes, 'start'),
      failure,
      ...evidence,
      location: LOCATIONS[kind],
      driverLog: dropLookups(logged[0]?.log()),
    },
    program: { test, oom: { ...oom, source: first ? 'driver-log' : 'output', holdings: [] } },
  };
}

function untracedCall(api: string, bytes: number | undefined): Call {
  const status = api.match(/^cu(?:da)?[A-Z]/) ? CUDA_ERROR_OUT_OF_MEMORY : null;
  return { api, cycle: null, returned: true, status, args: {}, bytes };
}

function describeAftermath({ outcome, crash, test, interrupted }: Ending): string {
  const ended = interrupted ? 'was stopped' : `ended as ${outcome}`;
  const what = crash ? `crashed (${crash.name})` : ended;
  return `Afterwards the program ${what}${test ? ` in ${formatTest(test)}` : ''}.`;
}

function describeOther(facts: Facts, { test, abrupt, misuse: _, ...verdict }: Ending): Details {
  const evidence: Evidence = {
    start: machineNotes(facts.launcherNotes, 'start'),
    failure: machineNotes(facts.launcherNotes, 'end'),
  };
  // A shell reports the kill of its child as 137, and xdist tells only that a worker has gone.
  const mayBeKilled = facts.exit?.type === 'exited' && (facts.exit.code === 137 || (abrupt && !verdict.crash));
  const kills = (evidence.failure?.containerOomKills ?? 0) - (evidence.start.containerOomKills ?? Infinity);
  const outcome = mayBeKilled && kills > 0 && isFailure(verdict) ? 'killed' : verdict.outcome;
  const file = abrupt && findLastTrace(facts);
  const journal = file ? readTrace(join(facts.folder, file), undefined) : undefined;
  return {
    ...verdict,
    outcome,
    ...(journal ? describeLastCalls({ ...journal, notes: new Map() }, CALLS_SHOWN) : { boundary: null, lastCalls: [] }),
    ...(outcome === 'killed' && { evidence }),
    program: { test, ...(file && { trace: { file } }) },
  };
}

/** The process of the running test, else one in a call, else one that never exited: the latest to make a call. */
function findLastTrace({ traces, pytest }: Facts): string | undefined {
  const active = traces
    .filter(({ last }) => last)
    .sort((a, b) => Number((b.last?.startNs ?? 0n) - (a.last?.startNs ?? 0n)));
  const running = pytest?.running[0]?.processId;
  const own = active.find(({ processId }) => processId === running);
  const inCall = active.find(({ last }) => last?.status === null);
  if (own?.last?.status === null) return own.file;
  return (inCall ?? own ?? (running === undefined ? active.find(({ exited }) => !exited) : undefined))?.file;
}

function countOoms({ traces }: Facts): number {
  return traces.reduce((sum, { oomCount }) => sum + oomCount, 0);
}

/** With an OOM to blame, those before it. Else all of them. */
function describeHandled(facts: Facts, blame: Blame | undefined, ooms: TracedOom[]): ProgramRecord['handledOoms'] {
  const count = blame?.traced ? ooms.indexOf(blame.traced) : countOoms(facts);
  const [first] = ooms;
  if (first && count > 0) {
    const evidence = { ...readEvidence({ notes: first.notes, records: [] }), driverLog: undefined };
    return { count, call: describeCall(first.record), test: first.test, evidence };
  }
  if (blame) return undefined;
  const logged = readDriverOoms(facts.folder);
  if (logged[0]) return { count: logged.length, call: untracedCall(logged[0].api, undefined) };
  const [printed] = facts.printed.examples;
  return printed && { count: facts.printed.count, text: printed.text };
}
