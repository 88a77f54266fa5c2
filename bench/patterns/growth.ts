import { runInNewContext } from 'node:vm';
import { type Run, spellRun } from './runs.js';

export type Slow = { run: Run; durationMs: number };

const SCREEN_LENGTH = 1000;
const LONG_LENGTH = 32_000;
const SUSPECTS = 4;
const GIVE_UP_MS = 20_000;
/** A text eight times as long takes eight times as long, or 64 times when the time is quadratic. */
const MOST_GROWTH = 24;
/** Less than this is noise. */
const LEAST_MS = 30;

/** The run on which the time of `read` grows faster than the length, if there is one. */
export function findSlowRun(read: (text: string) => unknown, runs: Run[]): Slow | undefined {
  let current = runs[0] as Run;
  function time(run: Run, length: number): number {
    current = run;
    const text = spellRun(run, length);
    const before = process.cpuUsage();
    read(text);
    const { user, system } = process.cpuUsage(before);
    return (user + system) / 1000;
  }
  const worstOf = (some: Run[], length: number, count: number): Run[] =>
    some
      .map((run) => ({ run, durationMs: time(run, length) }))
      .sort((a, b) => b.durationMs - a.durationMs)
      .slice(0, count)
      .map(({ run }) => run);
  function search(): Slow | undefined {
    for (const run of worstOf(worstOf(runs, SCREEN_LENGTH / 2, 10 * SUSPECTS), 2 * SCREEN_LENGTH, SUSPECTS)) {
      const shortMs = time(run, LONG_LENGTH / 8);
      const isSlow = (durationMs: number): boolean => durationMs > Math.max(LEAST_MS, MOST_GROWTH * shortMs);
      const durationMs = time(run, LONG_LENGTH);
      // A pause to collect garbage does not come twice.
      if (isSlow(durationMs) && (durationMs > 10 * LEAST_MS || isSlow(time(run, LONG_LENGTH))))
        return { run, durationMs };
    }
    return undefined;
  }
  try {
    // Only a script's timeout can stop a match.
    return runInNewContext('search()', { search }, { timeout: GIVE_UP_MS });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
    return { run: current, durationMs: Number.POSITIVE_INFINITY };
  }
}
