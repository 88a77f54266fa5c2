// Reads the walks that python/inspector/record.py wrote, and chooses the one that stands for a moment.

import * as z from 'zod';
import { quietly } from '../../shared/errors.js';
import { cacheUseSchema, walkFiguresSchema } from '../../shared/record/keepers.js';
import type { Share } from './holders.js';
import type { Ledger } from './model.js';

/** The holder's number in the ledger, its bytes and its count. */
const holdersSchema = z.array(z.tuple([z.number(), z.number(), z.number()]));
const keeperSchema = z.object({
  path: z.string(),
  file: z.string(),
  function: z.string(),
  kind: z.string(),
  bytes: z.number(),
  count: z.number(),
  shownBytes: z.number(),
  mostEntries: z.number().optional(),
  holders: holdersSchema,
});
const recordSchema = walkFiguresSchema
  .pick({ occasion: true, isFinished: true, inUseBytes: true, unreachedBytes: true })
  .extend({
    holders: holdersSchema,
    keepers: z.array(keeperSchema),
    caches: z.array(cacheUseSchema).optional(),
    graphKeeper: keeperSchema.pick({ path: true, file: true, function: true, count: true }).optional(),
  });

/** A walk that explains less of a moment than this would mislead. */
const LEAST_WORTH = 0.05;

export type OwnKeeper = z.infer<typeof keeperSchema> & { growth?: { fromBytes: number; walkCount: number } };

/** One walk of one process. */
export type OwnWalk = Omit<z.infer<typeof recordSchema>, 'keepers'> & {
  ledger: Ledger;
  timeNs: number;
  keepers: OwnKeeper[];
  isStale?: boolean;
};

export function identifyKeeper(keeper: OwnKeeper): string {
  return JSON.stringify([keeper.path, keeper.file, keeper.function]);
}

export class ProcessWalks {
  /** Oldest first. */
  readonly all: OwnWalk[];
  readonly #ledger: Ledger;
  #use: { timeNs: number; bytes: number }[] | undefined;

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
    this.all = ledger.keepers.flatMap(({ timeNs, json }) => {
      const record = quietly(() => recordSchema.parse(JSON.parse(json)));
      return record ? { ...record, ledger, timeNs } : [];
    });
    markGrowth(this.all);
  }

  /** The walk just before that time or just after it, whichever saw more nearly what the process had in use then. */
  choose(timeNs: number, shares: readonly Share[]): OwnWalk | undefined {
    const inUse = shares.filter(({ ledger, holder }) => ledger === this.#ledger && !holder.isIdle);
    const findNeighbours = (walks: OwnWalk[]) => [
      walks.find((walk) => walk.timeNs > timeNs),
      walks.findLast((walk) => walk.timeNs <= timeNs),
    ];
    // A walk that ran out of time must not hide a good one behind it.
    const good = this.all.filter((walk) => measureReach(walk) >= 0.5);
    const [best] = [...new Set([...findNeighbours(good), ...findNeighbours(this.all)])]
      .flatMap((walk) => {
        const worth = walk ? measureLikeness(walk, inUse) * measureReach(walk) : 0;
        if (!walk || worth < LEAST_WORTH) return [];
        const isStale = this.#hasFallen(walk, timeNs);
        return { walk: { ...walk, isStale }, worth: isStale ? worth / 2 : worth };
      })
      .filter(({ worth }) => worth >= LEAST_WORTH)
      .sort((a, b) => b.worth - a.worth || Math.abs(a.walk.timeNs - timeNs) - Math.abs(b.walk.timeNs - timeNs));
    return best?.walk;
  }

  /** Whether, between the walk and that time, less than half was in use of what the earlier of the two had. */
  #hasFallen(walk: OwnWalk, timeNs: number): boolean {
    this.#use ??= sumUse(this.#ledger);
    const [sinceNs, untilNs] = [Math.min(walk.timeNs, timeNs), Math.max(walk.timeNs, timeNs)];
    const first = this.#use.findLast((point) => point.timeNs <= sinceNs)?.bytes ?? 0;
    return this.#use.some((point) => point.timeNs > sinceNs && point.timeNs <= untilNs && point.bytes < first / 2);
  }
}

function sumUse({ changeCount, changeAt }: Ledger): { timeNs: number; bytes: number }[] {
  const points: { timeNs: number; bytes: number }[] = [];
  let bytes = 0;
  for (let index = 0; index < changeCount; index++) {
    const change = changeAt(index);
    if (!change.holder.isIdle) bytes += change.bytes;
    if (points.at(-1)?.timeNs === change.timeNs) points.pop();
    points.push({ timeNs: change.timeNs, bytes });
  }
  return points;
}

function measureReach({ isFinished, inUseBytes, unreachedBytes }: OwnWalk): number {
  return isFinished ? 1 : 1 - unreachedBytes / inUseBytes;
}

/** From 0, when no holder has memory in both, to 1, when each has the same. */
function measureLikeness(walk: OwnWalk, shares: readonly Share[]): number {
  const walked = new Map(walk.holders.map(([number, bytes]) => [walk.ledger.holders[number], bytes]));
  const common = shares.reduce((sum, { holder, bytes }) => sum + Math.min(bytes, walked.get(holder) ?? 0), 0);
  const larger = Math.max(
    walk.inUseBytes,
    shares.reduce((sum, { bytes }) => sum + bytes, 0),
  );
  return larger === 0 ? 1 : common / larger;
}

function markGrowth(walks: readonly OwnWalk[]): void {
  let earlier = new Map<string, OwnKeeper>();
  for (const { keepers, isFinished } of walks) {
    for (const keeper of keepers) {
      const last = earlier.get(identifyKeeper(keeper));
      if (last?.growth && keeper.bytes === last.bytes) keeper.growth = last.growth;
      if (last && keeper.bytes > last.bytes) {
        const { fromBytes = last.bytes, walkCount = 0 } = last.growth ?? {};
        keeper.growth = { fromBytes, walkCount: walkCount + 1 };
      }
    }
    // A walk that did not finish may have missed a keeper that is still there.
    earlier = new Map([
      ...(isFinished ? [] : earlier),
      ...keepers.map((each) => [identifyKeeper(each), each] as const),
    ]);
  }
}
