// The total that a try's processes held, over time. Processes that ran together add up, and those that ran in turn
// do not.
import type { Ledger } from './model.js';

/** Each figure holds from `timesNs[i]` until the next time. A process counts until it is known to have ended. */
export type Totals = {
  timesNs: Float64Array;
  bytes: Float64Array;
  /** The part that is not idle in a cache. */
  takenBytes: Float64Array;
  pools: Float64Array;
  /** The highest total that is certain, and the highest that is possible. */
  peakAtLeastBytes: number;
  peakAtMostBytes: number;
};

/** `below` and `above` say how far the true total may be from `bytes`. */
type Step = { bytes?: number; takenBytes?: number; pools?: number; below?: number; above?: number };
const FIELDS = 6;

export function sumOverTime(ledgers: readonly Ledger[]): Totals {
  const most = ledgers.reduce((sum, { changeCount, ranges }) => sum + changeCount + 2 * ranges.length + 2, 0);
  const steps = new Float64Array(FIELDS * most);
  let count = 0;
  const add = (timeNs: number, { bytes = 0, takenBytes = 0, pools = 0, below = 0, above = 0 }: Step): void => {
    if (timeNs === Infinity) return;
    const at = FIELDS * count++;
    steps[at] = timeNs;
    steps[at + 1] = bytes;
    steps[at + 2] = takenBytes;
    steps[at + 3] = pools;
    steps[at + 4] = below;
    steps[at + 5] = above;
  };
  for (const ledger of ledgers) listSteps(ledger, add);

  const field = (index: number, offset: number): number => steps[FIELDS * index + offset] ?? 0;
  const order = Uint32Array.from({ length: count }, (_, index) => index).sort((a, b) => field(a, 0) - field(b, 0));
  const series = (): Float64Array => new Float64Array(count);
  const totals = { timesNs: series(), bytes: series(), takenBytes: series(), pools: series() };
  const peak = { peakAtLeastBytes: 0, peakAtMostBytes: 0 };
  let [bytes, takenBytes, pools, below, above, length] = [0, 0, 0, 0, 0, 0];
  for (const [position, index] of order.entries()) {
    bytes += field(index, 1);
    takenBytes += field(index, 2);
    pools += field(index, 3);
    below += field(index, 4);
    above += field(index, 5);
    // Changes that share a time happened as one.
    if (position + 1 < count && field(order[position + 1] ?? 0, 0) === field(index, 0)) continue;
    totals.timesNs[length] = field(index, 0);
    totals.bytes[length] = bytes;
    totals.takenBytes[length] = takenBytes;
    totals.pools[length++] = pools;
    peak.peakAtLeastBytes = Math.max(peak.peakAtLeastBytes, bytes - below);
    peak.peakAtMostBytes = Math.max(peak.peakAtMostBytes, bytes + above);
  }
  return { ...totals, ...peak, timesNs: totals.timesNs.subarray(0, length) };
}

function listSteps(ledger: Ledger, add: (timeNs: number, step: Step) => void): void {
  const held = { bytes: 0, takenBytes: 0, pools: 0 };
  let nextRange = 0;
  function addRangesBefore(timeNs: number): void {
    for (let range = ledger.ranges[nextRange]; range && range.sinceNs < timeNs; range = ledger.ranges[++nextRange]) {
      const [below, above] = [Math.max(0, held.bytes - range.leastBytes), Math.max(0, range.mostBytes - held.bytes)];
      add(range.sinceNs, { below, above });
      add(range.untilNs, { below: -below, above: -above });
    }
  }
  for (let index = 0; index < ledger.changeCount; index++) {
    const { timeNs, holder, bytes, pools } = ledger.changeAt(index);
    addRangesBefore(timeNs);
    const takenBytes = holder.isIdle ? 0 : bytes;
    add(timeNs, { bytes, takenBytes, pools });
    held.bytes += bytes;
    held.takenBytes += takenBytes;
    held.pools += pools;
  }
  addRangesBefore(Infinity);
  // In between these two times, it may or may not have ended.
  add(ledger.runningUntilNs + 1, { below: held.bytes });
  add(ledger.goneNs, { bytes: -held.bytes, takenBytes: -held.takenBytes, pools: -held.pools, below: -held.bytes });
}

/** The first time in a range of steps at which the most was held. Ties go to the most in use, then the most pools. */
export function findHighest({ timesNs, bytes, takenBytes, pools }: Totals, from = 0, to = timesNs.length): number {
  let best = from;
  const gain = (series: Float64Array, step: number): number => (series[step] ?? 0) - (series[best] ?? 0);
  for (let step = from + 1; step < to; step++) {
    if ((gain(bytes, step) || gain(takenBytes, step) || gain(pools, step)) > 0) best = step;
  }
  return timesNs[best] ?? 0;
}
