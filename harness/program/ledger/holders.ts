// Who held what at given moments.
import type { Amount, Moment, Owner } from '../../shared/record/ledger.js';
import { addTo, compareAmounts, sumOf } from '../../shared/record/ledger.js';
import { getOrMake, groupBy } from '../../shared/text/group.js';
import type { Holder, Ledger } from './model.js';
import type { StackTable } from './stack-table.js';

/** What one holder of one process has. */
export type Share = Amount & { roundingBytes: number; ledger: Ledger; holder: Holder };

/** A time, and the one process to look at if not all that were running. */
export type Instant = { timeNs: number; only?: Ledger };

/** Gives `reduce` the shares at each instant, in one pass over the changes. The results are in the instants' order. */
export function reduceAt<Item extends Instant, Result>(
  ledgers: readonly Ledger[],
  instants: readonly Item[],
  reduce: (shares: readonly Share[], instant: Item) => Result,
): Result[] {
  const cursors = ledgers.map((ledger) => ({ ledger, next: 0, shares: new Map<Holder, Share>() }));
  const results: Result[] = [];
  for (const [position, instant] of [...instants.entries()].sort(([, a], [, b]) => a.timeNs - b.timeNs)) {
    const { timeNs, only } = instant;
    const running = cursors.filter(({ ledger }) => (only ? ledger === only : ledger.goneNs > timeNs));
    for (const cursor of running) {
      const { ledger, shares } = cursor;
      for (; cursor.next < ledger.changeCount; cursor.next++) {
        const change = ledger.changeAt(cursor.next);
        if (change.timeNs > timeNs) break;
        const { holder } = change;
        const share = shares.get(holder) ?? { ledger, holder, bytes: 0, roundingBytes: 0, count: 0, pools: 0 };
        addTo(share, change).roundingBytes += change.roundingBytes;
        if (share.count === 0 && share.pools === 0) shares.delete(holder);
        else shares.set(holder, share);
      }
    }
    results[position] = reduce(
      running.flatMap(({ shares }) => [...shares.values()]),
      instant,
    );
  }
  return results;
}

/** How many holders and owners a moment lists. */
export type Detail = { holders: number; owners: number };

export type Naming = { stacks: StackTable; namesProcesses: boolean };

const MOST_NAMES = 8;

export function describeMoment(shares: readonly Share[], timeNs: number, detail: Detail, naming: Naming): Moment {
  const { stacks, namesProcesses } = naming;
  const describe = ({ members, amount }: Group<unknown>): Moment['holders'][number] => {
    const owners = rankOwners(members);
    const roundingBytes = sumRounding(members);
    const processes = namesProcesses ? rank(members, ({ ledger }) => ledger.name) : [];
    return {
      ...amount,
      ...(roundingBytes > 0 && { roundingBytes }),
      api: members[0].holder.api || undefined,
      cache: members[0].holder.cache,
      device: members[0].holder.device,
      owners: owners.slice(0, MOST_NAMES).map(({ kind, name }) => ({ kind, name })),
      ownerCount: owners.length,
      processes: processes.slice(0, MOST_NAMES).map(({ key }) => key),
    };
  };

  const keyOfStack = ({ ledger, holder }: Share): number => stacks.keyOf(ledger, holder);
  const byStack = rank(shares, (share) =>
    share.holder.isIdle ? undefined : `${keyOfStack(share)} ${share.holder.device}`,
  );
  const idle = rank(shares, ({ holder }) => (holder.isIdle ? `${holder.cache} ${holder.device}` : undefined));
  const holders: Moment['holders'] = [
    ...byStack
      .slice(0, detail.holders)
      .map((group) => ({ stack: stacks.use(keyOfStack(group.members[0])), ...describe(group) })),
    ...idle.map((group) => ({ ...describe(group), idle: true as const })),
  ];
  const rest = byStack.slice(detail.holders).flatMap(({ members }) => members);
  for (const [device, own] of groupBy(rest, ({ holder }) => holder.device))
    holders.push({ ...sumOf(own), roundingBytes: sumRounding(own), device, owners: [], ownerCount: 0, processes: [] });
  const owners = rankOwners(shares);
  return {
    timeMs: timeNs / 1e6,
    bytes: sumOf(shares).bytes,
    holders,
    byOwner: owners
      .slice(0, detail.owners)
      .map(({ kind, name, bytes, pools }) => ({ owner: { kind, name }, bytes, pools })),
    ownedBytes: sumOf(owners).bytes,
  };
}

function sumRounding(shares: readonly Share[]): number {
  return shares.reduce((sum, { roundingBytes }) => sum + roundingBytes, 0);
}

type Group<Key> = { key: Key; members: [Share, ...Share[]]; amount: Amount };

/** Groups the shares that have a key, largest first. */
function rank<Key>(shares: readonly Share[], keyOf: (share: Share) => Key | undefined): Group<Key>[] {
  const groups: Group<Key>[] = [];
  for (const [key, members] of groupBy(shares, keyOf))
    if (key !== undefined) groups.push({ key, members, amount: sumOf(members) });
  return groups.sort((a, b) => compareAmounts(a.amount, b.amount));
}

/** A test's phases count as one owner. */
function rankOwners(shares: readonly Share[]): (Owner & Amount)[] {
  const byName = new Map<string, Owner & Amount>();
  for (const share of shares) {
    const { owner } = share.holder;
    if (!owner) continue;
    const sum = getOrMake(byName, owner.name, (name) => ({ kind: owner.kind, name, bytes: 0, count: 0, pools: 0 }));
    addTo(sum, share);
  }
  return [...byName.values()].sort(compareAmounts);
}
