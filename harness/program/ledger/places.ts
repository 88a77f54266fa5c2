// What each place held at its own peak and at the end, in figures that stay the same when tests run in another order
// or on another number of workers. This needs named stacks, because a place is the innermost line of the user's.

import {
  DATA_LOADER,
  findGpuCache,
  findUnwatchedCache,
  isWorkspace,
  type Pin,
} from '../../shared/diagnosis/frameworks.js';
import { awaitsRelease } from '../../shared/diagnosis/program/gates/leaks.js';
import type { End, Place, Places } from '../../shared/record/baseline.js';
import type { Frame } from '../../shared/record/frame.js';
import type { LedgerFacts } from '../../shared/record/ledger.js';
import { formatStack } from '../../shared/record/place.js';
import { getOrMake, groupBy } from '../../shared/text/group.js';
import { listLeftAtEnd } from './left.js';
import { hasMissedEnd } from './leftovers.js';
import { type Change, type Holder, type Ledger, type Memory, selectMemory } from './model.js';

const MOST_PLACES = 5000;

/** `facts.stacks` has every holder's stack, at the index that `indexOf` gives. */
export type NamedStacks = { facts: LedgerFacts; indexOf: (ledger: Ledger, holder: Holder) => number };

/** What is the same for all who took memory in the same way. */
type Site = {
  place: string;
  stack: LedgerFacts['stacks'][number];
  isPrefetched: boolean;
};

/** One holder of one process. */
type Source = {
  ledger: Ledger;
  site: Site;
  isOfTest: boolean;
  /** What it had at the process's end. */
  leftBytes: number;
  /** Its own, its place's within its test, and that of the whole test. Either of the last two may be its own. */
  own: Meter;
  ofPlace: Meter;
  ofTest: Meter;
};

/** Follows a sum of changes, and keeps its highest. */
class Meter {
  bytes = 0;
  count = 0;
  pools = 0;
  mostBytes = 0;
  countAtMost = 0;
  mostPools = 0;

  add({ bytes, roundingBytes, count, pools }: Change): this {
    this.bytes += bytes - roundingBytes;
    this.count += count;
    this.pools += pools;
    return this;
  }

  read(): void {
    this.mostPools = Math.max(this.mostPools, this.pools);
    if (this.bytes <= this.mostBytes) return;
    this.mostBytes = this.bytes;
    this.countAtMost = this.count;
  }
}

export function measurePlaces(all: readonly Ledger[], memory: Memory, named: NamedStacks): Places {
  const ledgers = all.map((ledger) => selectMemory(ledger, memory));
  const unwatched = new Set<string>();
  const sources = ledgers.flatMap((ledger) => measureProcess(ledger, named, unwatched));
  const sizeOf = ({ peakBytes, end }: Place): number => Math.max(peakBytes, end?.sumBytes ?? 0);
  const places = [...groupBy(sources, (source) => `${source.site.place}\0${findOrigin(source)}`).values()]
    .map(describePlace)
    .filter((place) => sizeOf(place) > 0 || place.pools > 0)
    .sort((a, b) => sizeOf(b) - sizeOf(a));
  const firstUnlisted = places[MOST_PLACES];
  return {
    listed: places.slice(0, MOST_PLACES),
    origins: [...groupBy(sources, findOrigin)].flatMap(([name, members]) =>
      name ? { name, mostBytes: sumEnds(members).mostBytes } : [],
    ),
    unlistedBytes: firstUnlisted ? sizeOf(firstUnlisted) : 0,
    peakBytes: mostOf(sources, ({ site, ofTest }) => (site.isPrefetched ? 0 : ofTest.mostBytes)),
    unwatchedCaches: [...unwatched].sort(),
    ...(ledgers.some(hasMissedEnd) && { hasMissedEnd: true }),
  };
}

/** Adds the caches whose memory it leaves out to `unwatched`. */
function measureProcess(ledger: Ledger, named: NamedStacks, unwatched: Set<string>): Source[] {
  const left = sumAtEnd(ledger);
  // A large suite has a holder for each test, and few sites.
  const sites = new Map<string, Site | null>();
  const shared = new Map<string, Meter>();
  const shareMeter = (key: string): Meter => getOrMake(shared, key, () => new Meter());
  function makeSource(holder: Holder): Source | null {
    const { stack, api, cache, device, owner } = holder;
    const site = getOrMake(sites, `${stack} ${api} ${cache} ${device}`, () =>
      describeSite(named.facts, { api, cache, device, stack: named.indexOf(ledger, holder) }, unwatched),
    );
    if (!site) return null;
    const leftBytes = left.get(holder) ?? 0;
    const test = owner ? `${owner.kind} ${owner.phase} ${owner.name}` : '';
    // Whichever test comes first sets up the wider fixtures, and makes what is made once and kept.
    const mayMove = !site.isPrefetched && owner?.kind === 'test' && (owner.phase === 'setup' || leftBytes > 0);
    const own = new Meter();
    const ofPlace = mayMove ? own : shareMeter(`${test}\0${site.place}`);
    const ofTest = mayMove || site.isPrefetched ? own : shareMeter(test);
    return { ledger, site, isOfTest: owner !== undefined, leftBytes, own, ofPlace, ofTest };
  }
  const sources = new Map<Holder, Source | null>();
  runMeters(ledger, (holder) => (holder.isIdle ? null : getOrMake(sources, holder, makeSource)));
  return [...sources.values()].filter((source) => source !== null);
}

/** Null for memory that is left out. */
function describeSite(facts: LedgerFacts, pin: Pin & { stack: number }, unwatched: Set<string>): Site | null {
  // A library's workspace, like a segment of a GPU cache, goes to whichever line happens to need it first.
  if (isWorkspace(facts, pin)) return null;
  const isOnGpu = pin.device !== undefined;
  const cache = isOnGpu ? (pin.cache ?? findGpuCache(facts, pin)?.name) : findUnwatchedCache(facts, pin)?.name;
  if (cache) {
    unwatched.add(cache);
    return null;
  }
  const stack = facts.stacks[pin.stack] ?? { frames: [] };
  return { place: formatStack(stack.frames, stack.thread), stack, isPrefetched: isLoaderThread(stack) };
}

/** Garbage is left out, because when it is collected depends on the order of tests. */
function sumAtEnd(ledger: Ledger): Map<Holder, number> {
  const left = new Map<Holder, number>();
  for (const { holder, bytes, roundingBytes } of listLeftAtEnd(ledger).filter((each) => !awaitsRelease(each)))
    left.set(holder, (left.get(holder) ?? 0) + bytes - roundingBytes);
  return left;
}

function runMeters(ledger: Ledger, sourceOf: (holder: Holder) => Source | null): void {
  const changed: Meter[] = [];
  let latestNs = 0;
  for (let index = 0; index < ledger.changeCount; index++) {
    const change = ledger.changeAt(index);
    // Changes that share a time happened as one.
    if (change.timeNs !== latestNs) while (changed.length > 0) changed.pop()?.read();
    latestNs = change.timeNs;
    const source = sourceOf(change.holder);
    if (!source) continue;
    const { own, ofPlace, ofTest } = source;
    changed.push(own.add(change));
    if (ofPlace !== own) changed.push(ofPlace.add(change));
    if (ofTest !== own) changed.push(ofTest.add(change));
  }
  for (const meter of changed) meter.read();
}

/** A batch's own `pin_memory` method puts a frame of the user's on that thread. */
function isLoaderThread({ frames, thread }: Site['stack']): boolean {
  return thread === DATA_LOADER.thread || frames.some((frame) => frame.function === '_pin_memory_loop');
}

/** The library's Python function that took it, where a test left all that it took. */
function findOrigin({ isOfTest, site, leftBytes, own }: Source): string | undefined {
  const frame = site.stack.frames[0];
  const isKeptWhole = isOfTest && !site.isPrefetched && leftBytes > 0 && leftBytes === own.mostBytes;
  return isKeptWhole && frame?.library && !frame.module ? `${frame.library} ${frame.function}` : undefined;
}

function describePlace(sources: readonly [Source, ...Source[]]): Place {
  const findStack = (weigh: (source: Source) => number): Frame[] => {
    const { frames } = sources.reduce((most, each) => (weigh(each) > weigh(most) ? each : most)).site.stack;
    const own = frames.filter(({ library }) => !library);
    return own.length > 0 ? own : frames.slice(0, 1);
  };
  const { stack } = sources[0].site;
  const origin = findOrigin(sources[0]);
  const end = sumEnds(sources);
  const bufferBytes = mostOf(sources, ({ site, ofPlace }) =>
    site.isPrefetched && ofPlace.countAtMost > 0 ? Math.ceil(ofPlace.mostBytes / ofPlace.countAtMost) : 0,
  );
  return {
    stack: findStack(({ own }) => own.mostBytes),
    ...(stack.thread && { thread: stack.thread }),
    peakBytes: origin ? 0 : mostOf(sources, ({ ofPlace }) => ofPlace.mostBytes),
    pools: mostOf(sources, ({ ofPlace }) => ofPlace.mostPools),
    ...(bufferBytes > 0 && { prefetchedBufferBytes: bufferBytes }),
    ...(end.processCount > 0 && { end: { ...end, stack: findStack(({ leftBytes }) => leftBytes) } }),
    ...(origin && { origin }),
  };
}

function sumEnds(sources: readonly Source[]): End {
  const left = [...groupBy(sources, ({ ledger }) => ledger).values()]
    .map((ofProcess) => ofProcess.reduce((sum, { leftBytes }) => sum + leftBytes, 0))
    .filter((bytes) => bytes > 0);
  return {
    mostBytes: mostOf(left, (bytes) => bytes),
    sumBytes: left.reduce((sum, bytes) => sum + bytes, 0),
    processCount: left.length,
  };
}

function mostOf<Item>(items: readonly Item[], measure: (item: Item) => number): number {
  return items.reduce((most, item) => Math.max(most, measure(item)), 0);
}
