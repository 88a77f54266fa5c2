import { rmSync } from 'node:fs';

const FAILURES_SHOWN = 10;

/** Counts the trials of one part, and what kinds of thing they met. */
export class Tally {
  passed = 0;
  failed = 0;
  counts = {};

  /** `trial` throws when a promise of the product is broken. Its folder is then kept. */
  async check(name, folder, trial) {
    try {
      await trial();
      this.passed++;
      if (folder) rmSync(folder, { recursive: true, force: true });
    } catch (error) {
      this.fail(name, error);
    }
  }

  fail(name, error) {
    if (++this.failed <= FAILURES_SHOWN) console.log(`FAILED  ${name}\n${error.message}`);
  }

  count(what, amount = 1) {
    this.counts[what] = (this.counts[what] ?? 0) + amount;
  }
}

/** Calls `work` with each index below `count`, `width` at a time. */
export async function inParallel(count, width, work) {
  let next = 0;
  await Promise.all(
    Array.from({ length: width }, async () => {
      while (next < count) await work(next++);
    }),
  );
}
