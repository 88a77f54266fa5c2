// What each test, fixture or process left behind. Diagnosis decides which of that is a leak.

import type { Amount, LeftHolder, Leftover, MemoryFacts } from '../../shared/record/ledger.js';
import { compareAmounts, isOverLeakLimit, sumOf } from '../../shared/record/ledger.js';
import { groupBy } from '../../shared/text/group.js';
import { describeMoment, type Naming } from './holders.js';
import { type Left, listHeldSince, listLeftAtEnd, listUnfreed } from './left.js';
import { formatProcess, type Ledger, listNotes } from './model.js';
import { identifyKeeper } from './walks.js';

/** Those over the limit are all listed. */
const MOST_WITHIN_LIMIT = 100;
const MOST_HOLDERS = 64;
const MOST_NAMED = 8;

export type PytestEnd = {
  processIds: readonly number[];
  /** By process id, the tests that ran in a forked child. */
  forkedTests: ReadonlyMap<number, string>;
  /** When the last process that ran tests had torn everything down. */
  endNs: number | undefined;
};

/** The parts of one unit are held to the limit together. */
type Unit = { parts: Left[][]; amount: Amount; process?: Leftover['process'] };

/** Nothing is looked at without a limit. `pytest` is absent under exec. */
export function findLeftovers(
  ledgers: readonly Ledger[],
  limitBytes: number | undefined,
  pytest: PytestEnd | undefined,
  naming: Naming,
): MemoryFacts['leftovers'] {
  if (limitBytes === undefined) return { isWhole: true, owners: [] };
  const units = (pytest ? listTests(ledgers, pytest) : ledgers.map(describeProcess)).sort((a, b) =>
    compareAmounts(a.amount, b.amount),
  );
  const owners = units
    .filter(({ amount }, rank) => rank < MOST_WITHIN_LIMIT || isOverLeakLimit(amount, limitBytes))
    .flatMap(({ parts, process }) => parts.map((part) => describePart(part, process, naming)));
  if (!pytest) {
    const missedEnds = [...new Set(ledgers.filter(hasMissedEnd).map(formatProcess))].slice(0, MOST_NAMED);
    return { isWhole: true, owners, missedEnds };
  }
  const isWhole = ledgers.every(
    ({ processId, sessionEndNs }) => sessionEndNs || !pytest.processIds.includes(processId),
  );
  const forkedTests = ledgers.flatMap(({ processId }) => pytest.forkedTests.get(processId) ?? []).slice(0, MOST_NAMED);
  return { isWhole, owners, forkedTests, emptiedCaches: [...new Set(listNotes(ledgers, 'emptied'))] };
}

/** A test also answers for what a process that it started still holds. */
function listTests(ledgers: readonly Ledger[], { processIds, endNs = Infinity }: PytestEnd): Unit[] {
  const left = ledgers.flatMap((ledger) => {
    if (ledger.sessionEndNs) return listUnfreed(ledger, ledger.sessionEndNs);
    const isLeftRunning = !processIds.includes(ledger.processId) && ledger.goneNs > endNs;
    return isLeftRunning ? listHeldSince(ledger, endNs).map((each) => ({ ...each, isRunning: true })) : [];
  });
  return groupByOwner(left).map((members) => {
    const part = members[0]?.holder.owner?.kind === 'test' ? members : selectLargestProcess(members);
    return { parts: [part], amount: sumOf(part) };
  });
}

/** Under xdist each worker imports modules and sets wider fixtures up for itself. The one that left most stands for them. */
function selectLargestProcess(left: readonly Left[]): Left[] {
  const byProcess = [...groupBy(left, ({ ledger }) => ledger).values()];
  return byProcess.sort((a, b) => compareAmounts(sumOf(a), sumOf(b)))[0] ?? [];
}

function describeProcess(ledger: Ledger, number: number): Unit {
  const { mainEndNs, exited, goneNs } = ledger;
  const end = exited || mainEndNs ? 'exited' : goneNs === Infinity ? 'running' : 'died';
  const left = listLeftAtEnd(ledger);
  return { parts: groupByOwner(left), amount: sumOf(left), process: { number, command: formatProcess(ledger), end } };
}

/** Python shuts down by releasing every object, so what such a process had at its exit says nothing. */
export function hasMissedEnd({ exited, mainEndNs, changeCount, stacks }: Ledger): boolean {
  return exited && !mainEndNs && changeCount > 0 && stacks.frames.some((frame) => /^[pvc]\t/.test(frame));
}

/** A test's phases count as one owner. */
function groupByOwner(left: readonly Left[]): Left[][] {
  return [...groupBy(left, ({ holder: { owner } }) => owner?.name).values()];
}

function describePart(part: readonly Left[], process: Leftover['process'], naming: Naming): Leftover {
  const { stacks } = naming;
  const keyOf = ({ ledger, holder, keeper, isRunning }: Left): string =>
    [stacks.keyOf(ledger, holder), keeper && identifyKeeper(keeper), isRunning].join();
  const groups = [...groupBy(part, keyOf).values()].sort((a, b) => compareAmounts(sumOf(a), sumOf(b)));
  const describe = (members: readonly Left[], holders: number): LeftHolder[] =>
    describeMoment(members, 0, { holders, owners: 0 }, naming).holders;
  const holders = groups.slice(0, MOST_HOLDERS).flatMap((members) => {
    const [{ ledger, keeper, isRunning }] = members;
    const scope = keeper?.file ? stacks.use(stacks.keyOfScope(keeper.file, keeper.function)) : undefined;
    return describe(members, 1).map((holder) => ({
      ...holder,
      ...(keeper && { keeper: { path: keeper.path, kind: keeper.kind, scope } }),
      ...(isRunning && { runningIn: formatProcess(ledger) }),
      ...(members.some(({ endedWithContext }) => endedWithContext) && { endedWithContext: true as const }),
    }));
  });
  const owner = part[0]?.holder.owner;
  return {
    ...(owner && { owner: { kind: owner.kind, name: owner.name } }),
    ...(process && { process }),
    ...sumOf(part),
    holders: [...holders, ...describe(groups.slice(MOST_HOLDERS).flat(), 0)],
  };
}
