// What one process had not freed at its end, and which variables kept it.

import { addTo } from '../../shared/record/ledger.js';
import { groupBy } from '../../shared/text/group.js';
import { reduceAt, type Share } from './holders.js';
import type { Change, Holder, Ledger } from './model.js';
import { type OwnKeeper, ProcessWalks } from './walks.js';

/** `isRunning`: its process is one that a test left running. */
export type Left = Share & { keeper?: OwnKeeper | undefined; endedWithContext?: boolean; isRunning?: boolean };

/** What was in use at that time, and what other places had taken by the end. */
export function listHeldSince(ledger: Ledger, timeNs: number): Left[] {
  const moments = [timeNs, Infinity].map((each) => ({ timeNs: each, only: ledger }));
  const [then = [], last = []] = reduceAt([ledger], moments, (shares) =>
    shares.flatMap((share) => (share.holder.isIdle ? [] : { ...share })),
  );
  return addOtherHolders(then, last);
}

function addOtherHolders(first: readonly Left[], more: readonly Left[]): Left[] {
  const known = new Set(first.map(({ holder }) => holder));
  return [...first, ...more.filter(({ holder }) => !known.has(holder))];
}

/** What was in use at that time, with what had gone only because its context had, less what the program gave up. */
export function listUnfreed(ledger: Ledger, timeNs: number): Left[] {
  const left = new Map<Holder, Left>();
  const add = (share: Left, change: Change): void => {
    addTo(share, change).roundingBytes += change.roundingBytes;
  };
  for (let index = 0; index < ledger.changeCount; index++) {
    const change = ledger.changeAt(index);
    const { holder } = change;
    if (change.timeNs > timeNs) break;
    if (holder.isIdle) continue;
    const share = left.get(holder) ?? { ledger, holder, bytes: 0, roundingBytes: 0, count: 0, pools: 0 };
    left.set(holder, share);
    // The CUDA runtime ends its context as any process exits, which is not worth a mention.
    if (change.isContextEnd) share.endedWithContext ||= timeNs < Infinity;
    else add(share, change);
  }
  for (const change of ledger.givenUp) {
    const share = left.get(change.holder);
    if (share && change.timeNs <= timeNs) add(share, change);
  }
  const unfreed = [...left.values()].filter(({ count, pools }) => count > 0 || pools > 0);
  const walk = new ProcessWalks(ledger).all.find((each) => each.occasion === 'end' && each.timeNs >= timeNs);
  return walk ? splitByKeeper(ledger, unfreed, walk.keepers) : unfreed;
}

/** Python releases everything as it shuts down, so its end is that of its main module. */
export function listLeftAtEnd(ledger: Ledger): Left[] {
  if (!ledger.mainEndNs) return listUnfreed(ledger, Infinity);
  const atMainEnd = listUnfreed(ledger, ledger.mainEndNs);
  // A program that embeds Python goes on after Python has ended.
  return hasTakenSince(ledger, ledger.mainEndNs)
    ? addOtherHolders(atMainEnd, listUnfreed(ledger, Infinity))
    : atMainEnd;
}

function hasTakenSince({ changeCount, changeAt }: Ledger, sinceNs: number): boolean {
  for (let index = changeCount - 1; index >= 0; index--) {
    const { timeNs, holder, count, pools } = changeAt(index);
    if (timeNs <= sinceNs) break;
    if (!holder.isIdle && (count > 0 || pools > 0)) return true;
  }
  return false;
}

function splitByKeeper(ledger: Ledger, shares: readonly Left[], keepers: readonly OwnKeeper[]): Left[] {
  const rows = keepers.flatMap((keeper) =>
    keeper.holders.map(([number, bytes, count]) => ({ keeper, holder: ledger.holders[number], bytes, count })),
  );
  // A walk lists only so many holders of a keeper. If one keeper has exactly all that is left, the rest are its too.
  const unlisted = keepers.find(
    (keeper) =>
      keeper.bytes - sumBytes(rows.filter((row) => row.keeper === keeper)) === sumBytes(shares) - sumBytes(rows),
  );
  const rowsByHolder = groupBy(rows, ({ holder }) => holder);
  return shares.flatMap((share) => {
    const kept = (rowsByHolder.get(share.holder) ?? []).map(({ keeper, bytes, count }): Left => {
      const roundingBytes = Math.floor(share.roundingBytes * (bytes / share.bytes));
      return { ledger, holder: share.holder, keeper, bytes, count, pools: 0, roundingBytes };
    });
    const rest = { ...share, keeper: share.pools > 0 ? undefined : unlisted };
    for (const { bytes, count, roundingBytes } of kept) {
      addTo(rest, { bytes: -bytes, count: -count, pools: 0 }).roundingBytes -= roundingBytes;
    }
    // Another thread pinned more between the end and the walk.
    if (rest.bytes < 0) return { ...share, keeper: kept[0]?.keeper };
    return rest.bytes > 0 || rest.pools > 0 ? [...kept, rest] : kept;
  });
}

function sumBytes(items: readonly { bytes: number }[]): number {
  return items.reduce((sum, { bytes }) => sum + bytes, 0);
}
