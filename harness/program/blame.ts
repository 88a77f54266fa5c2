// Decides which OOM, if any, failed a program. Programs handle OOMs as a matter of course, so one is blamed only when
// the failure names an OOM or follows hard on it.
import type { Evidence } from '../record/evidence.js';
import type { TestPlace } from '../record/program.js';
import type { TextOom } from '../scan/result.js';
import type { SuiteTest } from './suite.js';
import type { TracedOom } from './traces.js';

export type Blame = {
  traced: TracedOom | undefined;
  named: TextOom | undefined;
  test: TestPlace | undefined;
  /** Counters that the pytest plugin read. */
  evidence?: Evidence | undefined;
};

/** A failure that names no OOM is put down to one only this soon after it. */
const SOON_NS = 10_000_000_000n;

/** The failed tests that an OOM explains, the first first. `ooms` are in the order they happened. */
export function blameTests(tests: readonly SuiteTest[], ooms: readonly TracedOom[]): Map<SuiteTest, Blame> {
  const knowsTests = ooms.some(({ test }) => test) || tests.some(({ phase }) => phase);
  const failed = tests.filter(({ outcome }) => outcome === 'failed');
  const named = failed.flatMap((test): [SuiteTest, Blame][] => {
    if (!test.named) return [];
    const { oom, phase, evidence } = test.named;
    const own = knowsTests ? ooms.filter((each) => ranIn(each, { name: test.name, phase })) : ooms;
    const inPhase = own.filter((each) => each.test?.phase === phase);
    const traced = match(inPhase.length > 0 ? inPhase : own, oom, knowsTests ? 1 : countNamed(failed));
    return [[test, { traced, named: oom, evidence, test: { name: test.name, phase: traced?.test?.phase ?? phase } }]];
  });
  // As in `assert status == 0`, whose message holds nothing but a number.
  const silent = failed.flatMap((test): [SuiteTest, Blame][] => {
    const traced = ooms.find((each) => !each.recovered && each.test?.phase === test.phase && ranIn(each, test));
    return traced?.test && !test.named ? [[test, { traced, named: undefined, test: traced.test }]] : [];
  });
  return new Map([...named, ...silent]);
}

/** For a failure that no test report explains. `printed` are the OOMs in the output, and `endedNs` when it ended. */
export function blameProcess(
  printed: { count: number; examples: readonly TextOom[] },
  ooms: readonly TracedOom[],
  endedNs: bigint | undefined,
): Blame | undefined {
  const named = printed.examples.find(({ testPassed }) => !testPassed);
  const open = ooms.filter(({ recovered }) => !recovered);
  if (!named) {
    const traced = open.find(({ record }) => {
      const sinceNs = (endedNs ?? 0n) - record.startNs - BigInt(record.durationNs ?? 0);
      return sinceNs >= 0n && sinceNs < SOON_NS;
    });
    return traced && { traced, named, test: traced.test };
  }
  const test = named.test === null ? undefined : { name: named.test };
  if (test) {
    const own = ooms.some((each) => each.test) ? ooms.filter((each) => ranIn(each, test)) : ooms;
    const traced = match(own, named, printed.count);
    return { traced, named, test: traced?.test ?? test };
  }
  // Outside any test, a printed OOM may be a mere warning. The trace tells whether the program got over it.
  if (ooms.length > 0 && open.length === 0) return undefined;
  const [traced] = open.filter((oom) => printed.examples.some((text) => agrees(oom, text)));
  const words = traced && printed.examples.findLast((text) => agrees(traced, text));
  return { traced, named: words ?? named, test: traced?.test };
}

/** The traced OOM that a text is about, where `toldCount` failures name one. */
function match(ooms: readonly TracedOom[], text: TextOom, toldCount: number): TracedOom | undefined {
  const likely = ooms.filter((oom) => agrees(oom, text));
  const sized = likely.find(({ record }) => record.bytes === text.sizeBytes);
  // With a failure for every OOM, none was handled.
  if (sized || toldCount >= likely.length) return sized ?? likely[0];
  return likely.find(({ recovered }) => !recovered) ?? likely.at(-1);
}

function countNamed(tests: readonly SuiteTest[]): number {
  return tests.filter(({ named }) => named).length;
}

function agrees({ notes }: TracedOom, { kind }: TextOom): boolean {
  const location = notes.get('request.location');
  return !(kind === 'pinned' && location === 'device') && !(kind === 'device' && location === 'host');
}

/** JUnit files and logs spell a test's path in their own ways, so there only its last part is compared. */
export function ranIn({ test }: TracedOom, { name, phase }: TestPlace): boolean {
  if (!test) return phase === 'collect';
  if (phase) return test.phase ? test.name === name : name.startsWith(test.name);
  const last = /^[^[]*::(.*)$/s.exec(test.name)?.[1] ?? test.name;
  return name === last || name.endsWith(`.${last}`) || name.endsWith(`::${last}`);
}
