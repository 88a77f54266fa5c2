// Looks at a case's traces while it runs.

import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { readCallsInFlight, readJournalProgress } from '../../driver/journal/watch.js';
import { quietly } from '../../shared/errors.js';
import { processState } from '../../shared/files/process.js';
import { processIdOf } from '../../shared/record/layout.js';
import { ALLOWANCE_MS_PER_GIB } from '../../shared/supervisor/stall.js';
import { GIB } from '../../shared/text/quantity.js';
import { lookAtLedgers } from '../ledger/alive.js';
import { listTraceFiles } from './read.js';
import type { Stop } from './stopped.js';

const LOOK_EVERY_MS = 250;
/** A suite may start thousands of processes. Beyond this many traces, those with nothing to tell are removed. */
const MOST_IDLE_TRACES = 8;

/** Returns a test, to be polled, of whether some thread has been in one call for too long. Null is no limit. */
export function watchTraces(folder: string, stallTimeoutMs: number | null): () => boolean {
  // When each call that is in flight was first seen, by file and sequence number.
  let seen = new Map<string, number>();
  let lookedMs = 0;
  const hasStalled = (files: string[], limitMs: number): boolean => {
    // A process that died in a call leaves it in flight for ever.
    const calls = files.filter(isAlive).flatMap((file) =>
      (readCallsInFlight(join(folder, file)) ?? []).map(({ sequence, bytes }) => {
        const key = `${file} ${sequence}`;
        return { key, bytes, sinceMs: seen.get(key) ?? lookedMs };
      }),
    );
    seen = new Map(calls.map(({ key, sinceMs }) => [key, sinceMs]));
    return calls.some(
      ({ bytes, sinceMs }) => lookedMs - sinceMs > limitMs + Math.min(bytes / GIB, 1024) * ALLOWANCE_MS_PER_GIB,
    );
  };
  return () => {
    if (performance.now() - lookedMs < LOOK_EVERY_MS) return false;
    lookedMs = performance.now();
    try {
      const files = listTraceFiles(folder);
      const idle = files.length > MOST_IDLE_TRACES ? files.filter((file) => isSpent(folder, file)) : [];
      for (const file of idle.slice(1)) rmSync(join(folder, file), { force: true });
      return stallTimeoutMs !== null && hasStalled(files, stallTimeoutMs);
    } catch {
      // A file is held by another program, or the command removed the folder. That shows when it has ended.
      return false;
    }
  };
}

export function noteStop(folder: string): Stop {
  const running = new Set(quietly(() => listTraceFiles(folder).filter(isAlive)));
  quietly(() => lookAtLedgers(folder));
  return { clockNs: process.hrtime.bigint(), running };
}

/** Its process has gone, had no failed call and was not inside one. */
function isSpent(folder: string, file: string): boolean {
  if (isAlive(file)) return false;
  const path = join(folder, file);
  return readJournalProgress(path)?.hasFailure === false && readCallsInFlight(path)?.length === 0;
}

function isAlive(file: string): boolean {
  return processState(processIdOf(file)) !== 'gone';
}
