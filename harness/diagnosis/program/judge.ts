// From the facts of one try of a user's program to its outcome and details.

import type { Call } from '../../record/evidence.js';
import type { Facts, ReportedTest, Suite, TracedProcess } from '../../record/facts.js';
import type { ProgramRecord, Test } from '../../record/program.js';
import type { CaseRecord, TryResult } from '../../record/schema.js';
import { notRun, summarizeTry } from '../../record/tries.js';
import { CUDA_ERROR_OUT_OF_MEMORY, isFailure } from '../../record/vocabulary.js';
import { formatTest } from '../../text/format.js';
import type { Blame } from './blame.js';
import { blameEnding, blameTests } from './blame.js';
import type { ProgramEnding } from './ending.js';
import { findStuck, judgeEnding } from './ending.js';
import { applyGates, blameHandledOom } from './gates.js';
import { describePinned, listFailedPins, listLedgerWarnings } from './pinned.js';
import { judgeTracing, listProgramWarnings } from './warnings.js';

type Judged = Omit<TryResult, 'durationMs'> & { program: ProgramRecord };
type Details = Pick<Judged, 'outcome' | 'message' | 'boundary' | 'lastCalls'> &
  Partial<Omit<Judged, 'program'>> & { program: Partial<ProgramRecord> };

const LOCATIONS = { pinned: 'host', device: 'device', ambiguous: undefined } as const;

/** The case with its verdicts drawn afresh. One without facts keeps those that it has. */
export function judgeAgain(result: CaseRecord, platform: string): CaseRecord {
  const { facts, shownTry, durationMs } = result;
  if (!facts) return result;
  const judged = { ...judgeProgram(facts, platform), durationMs };
  const tries = judged.interrupted ? result.tries : result.tries.toSpliced(shownTry - 1, 1, summarizeTry(judged));
  return { ...notRun(result), ...judged, tries, shownTry };
}

export function judgeProgram(facts: Facts, platform: string): Judged {
  const { exit, tests, ooms, pytest, output } = facts;
  const ending = judgeEnding(facts, platform);
  const oomTests = blameTests(tests?.listed ?? [], ooms);
  const handled = blameHandledOom(facts, ending);
  const blame =
    ending.outcome === 'mismatch' ? undefined : (handled ?? [...oomTests.values()][0] ?? blameEnding(facts, ending));
  const details = blame ? describeOom(facts, ending, blame, oomTests.size) : describeOther(facts, ending);
  if (handled) details.message = 'The program went on after this OOM, and --fail-on-oom makes that a failure.';
  const tracing = judgeTracing(facts);
  const ledger = tracing === 'memory' || tracing === 'all' ? facts.ledger : undefined;
  // A shell reports the death of its child by a signal as 128 and the signal's number.
  const died = ending.abrupt || (exit?.type === 'exited' && exit.code > 128 && exit.code < 160);
  const death = died ? { processId: findLastProcess(facts)?.processId } : undefined;
  const program: ProgramRecord = {
    command: facts.command,
    ...(exit?.type === 'exited' && { exitCode: exit.code }),
    tracing,
    ...details.program,
    handledOoms: describeHandled(facts, blame),
    ...(ledger && {
      pinned: describePinned(ledger, { oom: blame?.traced, death }, details.program.test),
      failedPins: listFailedPins(ledger),
    }),
    ...(tests && { tests: markOomTests(tests, oomTests) }),
    ...(pytest?.imports.length && { imports: pytest.imports }),
    ...(ending.misuse && { problem: ending.message }),
    warnings: [...listProgramWarnings(facts, details), ...(ledger ? listLedgerWarnings(ledger) : [])],
  };
  const showsOutput = details.outcome !== 'passed' && output.tail !== '';
  return applyGates(
    { ...details, cyclesCompleted: 0, program, ...(showsOutput && { outputTail: output.tail }), facts },
    facts,
  );
}

function markOomTests(
  { passed, failed, skipped, listed }: Suite,
  ooms: Map<ReportedTest, Blame>,
): ProgramRecord['tests'] {
  const marked = listed.map((reported): Test => {
    const { named: _, ...test } = reported;
    return ooms.has(reported) ? { ...test, oom: true } : test;
  });
  return { passed, failed, skipped, listed: marked };
}

function describeOom(facts: Facts, ending: ProgramEnding, blame: Blame, oomTestCount: number): Details {
  const { traced, named, test, evidence } = blame;
  const { ooms, output, tests, driverLog } = facts;
  const laterOoms = named?.test || !traced ? output.ooms.count - 1 : ooms.length - ooms.indexOf(traced) - 1;
  const cascade = oomTestCount > 0 ? oomTestCount + (tests?.unlistedOoms ?? 0) - 1 : laterOoms;
  const location = traced?.evidence.location;
  const tracedKind = location === 'host' ? 'pinned' : 'device';
  const kind = location ? tracedKind : (named?.kind ?? 'ambiguous');
  const oom = { text: named?.text, kind, cascade: Math.max(0, cascade) } as const;
  const doubt = named
    ? !traced && !test && 'Without a trace of this OOM, it is not known whether the program had handled it.'
    : `The program named no OOM, but ${oomTestCount > 0 ? 'that test failed' : 'it failed soon'} after this one, and the call had not worked since.`;
  const common = {
    outcome: 'oom',
    message: [doubt, ending.abrupt && describeAftermath(ending)].filter(Boolean).join(' ') || undefined,
    crash: ending.crash,
  } as const;

  if (traced) {
    const trace = { file: traced.file, oomIndex: traced.index };
    return {
      ...common,
      boundary: traced.call,
      lastCalls: [...traced.callsBefore, traced.call],
      evidence: traced.evidence,
      program: { test, trace, oom: { ...oom, source: 'trace', holdings: traced.holdings } },
    };
  }
  // The log has no sizes and no tests. It names the call only when all that ran out were the same call.
  const logged = ooms.length === 0 ? driverLog : undefined;
  const loggedApi = logged?.apis.length === 1 ? logged.apis[0] : undefined;
  const api = loggedApi ?? named?.api;
  // cuInit is never traced, but the tracer is loaded and reads the counters in the course of it.
  const failure = api === 'cuInit' ? facts.processes.find(({ start }) => start)?.start : undefined;
  return {
    ...common,
    boundary: api ? untracedCall(api, named?.sizeBytes ?? undefined) : null,
    lastCalls: [],
    evidence: { start: facts.machine.start, failure, ...evidence, location: LOCATIONS[kind], driverLog: logged?.text },
    program: { test, oom: { ...oom, source: loggedApi ? 'driver-log' : 'output', holdings: [] } },
  };
}

function untracedCall(api: string, bytes: number | undefined): Call {
  const status = api.match(/^cu(?:da)?[A-Z]/) ? CUDA_ERROR_OUT_OF_MEMORY : null;
  return { api, cycle: null, returned: true, status, args: {}, bytes };
}

function describeAftermath({ outcome, crash, test, interrupted }: ProgramEnding): string {
  const ended = interrupted ? 'was stopped' : `ended as ${outcome}`;
  const what = crash ? `crashed (${crash.name})` : ended;
  return `Afterwards the program ${what}${test ? ` in ${formatTest(test)}` : ''}.`;
}

function describeOther(facts: Facts, { test, abrupt, misuse: _, ...ending }: ProgramEnding): Details {
  const { start, end } = facts.machine;
  // A shell reports the kill of its child as 137, and xdist tells only that a worker has gone.
  const mayBeKilled = facts.exit?.type === 'exited' && (facts.exit.code === 137 || (abrupt && !ending.crash));
  const kills = (end.containerOomKills ?? 0) - (start.containerOomKills ?? Infinity);
  const outcome = mayBeKilled && kills > 0 && isFailure(ending) ? 'killed' : ending.outcome;
  const last = abrupt && findLastProcess(facts);
  return {
    ...ending,
    outcome,
    boundary: last?.lastCalls.at(-1) ?? null,
    lastCalls: last?.lastCalls ?? [],
    ...(outcome === 'killed' && { evidence: { start, failure: end } }),
    program: { test, ...(last && { trace: { file: last.file } }) },
  };
}

/** A stuck process, else that of the running test, else one in a call, else one that never exited: the latest to make a call. */
function findLastProcess(facts: Facts): TracedProcess | undefined {
  const { processes, pytest } = facts;
  const active = processes
    .filter(({ lastCalls, endedBeforeStop }) => lastCalls.length > 0 && !endedBeforeStop)
    .sort((a, b) => (b.lastCallMs ?? 0) - (a.lastCallMs ?? 0));
  const running = pytest?.running[0]?.processId;
  const own = active.find(({ processId }) => processId === running);
  const inCall = [own, ...active].find((each) => each?.lastCalls.at(-1)?.returned === false);
  return (
    findStuck(facts) ?? inCall ?? own ?? (running === undefined ? active.find(({ exited }) => !exited) : undefined)
  );
}

/** With an OOM to blame, those before it. Else all of them. */
function describeHandled(facts: Facts, blame: Blame | undefined): ProgramRecord['handledOoms'] {
  const { ooms, processes, driverLog, output } = facts;
  const count = blame?.traced ? ooms.indexOf(blame.traced) : processes.reduce((sum, { oomCount }) => sum + oomCount, 0);
  const [first] = ooms;
  if (first && count > 0)
    return { count, call: first.call, test: first.test, evidence: { ...first.evidence, driverLog: undefined } };
  if (blame) return undefined;
  if (driverLog?.apis[0]) return { count: driverLog.oomCount, call: untracedCall(driverLog.apis[0], undefined) };
  const [printed] = output.ooms.examples;
  return printed && { count: output.ooms.count, text: printed.text };
}
