// Decides which OOM, if any, failed a program. Programs handle OOMs as a matter of course, so one is blamed only when
// the failure names an OOM or follows hard on it.

import type { Evidence } from '../../record/evidence.js';
import type { Facts, ReportedTest, TracedOom } from '../../record/facts.js';
import type { TextOom } from '../../record/scan.js';
import type { TestPlace } from '../../record/test.js';
import type { ProgramEnding } from './ending.js';

export type Blame = {
  traced: TracedOom | undefined;
  named: TextOom | undefined;
  test: TestPlace | undefined;
  /** Counters that the pytest plugin read. */
  evidence?: Evidence | undefined;
};

/** A failure that names no OOM is put down to one only this soon after it. */
const SOON_MS = 10_000;
/** Words of a failure that could be about an OOM without naming one, down to its bare status. */
const HINT =
  /cuda|\bcu(?:mem|result)|alloc|memory|\bpin|\bnull|(?:status|error|err|code|returned|result)\W{1,3}2\b|\b2 [!=]= 0\b|\b0 [!=]= 2\b/i;
/** An exception's last line, as Python, Java and others print it. */
const EXCEPTION = /^(?:\[\w+\]: )?[\w.]+(?:Error|Exception)(?::|$)/;

/** The failed tests that an OOM explains, the first first. `ooms` are in the order they happened. */
export function blameTests(tests: readonly ReportedTest[], ooms: readonly TracedOom[]): Map<ReportedTest, Blame> {
  const knowsTests = ooms.some(({ test }) => test) || tests.some(({ phase }) => phase);
  const failed = tests.filter(({ outcome }) => outcome === 'failed');
  const toldCount = knowsTests ? 1 : failed.filter((test) => test.named).length;
  const named = failed.flatMap((test): [ReportedTest, Blame][] => {
    if (!test.named) return [];
    const { oom, phase, evidence } = test.named;
    const own = knowsTests ? ooms.filter((each) => ranIn(each, { name: test.name, phase })) : ooms;
    const inPhase = own.filter((each) => each.test?.phase === phase);
    const traced = match(inPhase.length > 0 ? inPhase : own, oom, toldCount);
    return [[test, { traced, named: oom, evidence, test: { name: test.name, phase: traced?.test?.phase ?? phase } }]];
  });
  // As in `assert status == 0`, whose message holds nothing but a number.
  const silent = failed.flatMap((test): [ReportedTest, Blame][] => {
    const traced = ooms.find((each) => !each.recovered && each.test?.phase === test.phase && ranIn(each, test));
    return traced?.test && !test.named && HINT.test(test.message ?? '')
      ? [[test, { traced, named: undefined, test: traced.test }]]
      : [];
  });
  return new Map([...named, ...silent]);
}

/** A hang or a kill is a failure of its own, whatever came before. So is a test that failed in other words. */
export function blameEnding(
  facts: Facts,
  { outcome, test, abrupt, interrupted, crash }: ProgramEnding,
): Blame | undefined {
  const { output, endedMs, pytest, tests, exit, ooms } = facts;
  const printed = output.ooms;
  const words = { printed, endedMs, tail: crash ? '' : output.tail };
  if (interrupted || !['error', 'crashed', 'incomplete'].includes(outcome)) return undefined;
  if (exit?.type === 'exited' && exit.code === 0 && !abrupt) return undefined;
  if (test && !abrupt) {
    const [first] = pytest ? [] : printed.examples.filter((oom) => oom.test !== null && !oom.testPassed);
    return first && blameProcess({ ...words, printed: { ...printed, examples: [first] } }, ooms);
  }
  const own = ooms.filter((oom) => (test ? ranIn(oom, test) : !pytest || !oom.test));
  // Under pytest, what earlier tests printed has been judged with those tests.
  const blame = blameProcess(
    pytest && tests?.listed.length ? { ...words, printed: { count: 0, examples: [] } } : words,
    own,
  );
  return blame && { ...blame, test: blame.test ?? test };
}

type LastWords = {
  /** The OOMs in the output. */
  printed: { count: number; examples: readonly TextOom[] };
  /** The end of the output. Empty after a crash, since what came before one does not explain it. */
  tail: string;
  endedMs: number | undefined;
};

/** For a failure that no test report explains. */
function blameProcess({ printed, tail, endedMs }: LastWords, ooms: readonly TracedOom[]): Blame | undefined {
  const texts = printed.examples.filter(({ testPassed }) => !testPassed);
  const [named] = texts;
  const open = ooms.filter(({ recovered }) => !recovered);
  const recent = open.filter(({ startMs, call }) => {
    const sinceMs = (endedMs ?? 0) - startMs - (call.durationUs ?? 0) / 1000;
    return sinceMs >= 0 && sinceMs < SOON_MS;
  });
  const lines = tail.split(/[\r\n]+/).filter((line) => line.trim());
  if (!named) {
    const traced = lines.length === 0 || HINT.test(lines.at(-1) ?? '') ? firstOfLastKind(recent) : undefined;
    return traced && { traced, named, test: traced.test };
  }
  if (named.test !== null) {
    const test = { name: named.test };
    const own = ooms.some((each) => each.test) ? ooms.filter((each) => ranIn(each, test)) : ooms;
    const traced = match(own, named, printed.count);
    return { traced, named, test: traced?.test ?? test };
  }

  // Outside any test, a printed OOM may be a mere warning: the program got over it, or went on to die of something else.
  const wasRaised = texts.some(({ text }) => EXCEPTION.test(text));
  const lastRaised = lines.findLast((line) => EXCEPTION.test(line));
  const diedOtherwise = lastRaised !== undefined && !HINT.test(lastRaised);
  const gotOver = ooms.length > 0 && open.length === 0;
  if (wasRaised ? diedOtherwise && gotOver : diedOtherwise || gotOver) return undefined;
  const unrecovered = recent.length > 0 ? recent : open;
  const suspects = gotOver ? ooms.slice(-1) : unrecovered;
  const told = suspects.filter((oom) => texts.some((text) => agrees(oom, text)));
  const traced = printed.count >= told.length ? told[0] : firstOfLastKind(told);
  const words = traced && texts.findLast((text) => agrees(traced, text));
  return { traced, named: words ?? named, test: traced?.test };
}

/** A program that gives up has often tried the same call with less first. */
function firstOfLastKind(ooms: readonly TracedOom[]): TracedOom | undefined {
  const last = ooms.at(-1);
  return ooms.find(({ file, call }) => file === last?.file && call.api === last.call.api);
}

/** The traced OOM that a text is about, where `toldCount` failures name one. */
function match(ooms: readonly TracedOom[], text: TextOom, toldCount: number): TracedOom | undefined {
  const likely = ooms.filter((oom) => agrees(oom, text));
  const sized = likely.find(({ call }) => call.bytes === text.sizeBytes);
  // With a failure for every OOM, none was handled.
  if (sized || toldCount >= likely.length) return sized ?? likely[0];
  return likely.find(({ recovered }) => !recovered) ?? likely.at(-1);
}

function agrees({ evidence: { location } }: TracedOom, { kind }: TextOom): boolean {
  return !(kind === 'pinned' && location === 'device') && !(kind === 'device' && location === 'host');
}

/** JUnit files and logs spell a test's path in their own ways, so there only its last part is compared. */
function ranIn({ test }: TracedOom, { name, phase }: TestPlace): boolean {
  if (!test) return phase === 'collect';
  if (phase) return test.phase ? test.name === name : name.startsWith(test.name);
  const last = /^[^[]*::(.*)$/s.exec(test.name)?.[1] ?? test.name;
  return name === last || name.endsWith(`.${last}`) || name.endsWith(`::${last}`);
}
