// Looks at a case's traces while it runs.

import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { errorCode } from '../errors.js';
import { readPulse } from '../journal/watch.js';
import { processIdOf } from '../record/layout.js';
import { ALLOWANCE_MS_PER_GIB } from '../supervisor/stall.js';
import { GIB } from '../text/quantity.js';
import { listTraceFiles } from '../trace/read.js';

const LOOK_EVERY_MS = 250;
/** A suite may start thousands of processes. Beyond this many traces, those with nothing to tell are removed. */
const MOST_IDLE_TRACES = 8;

/** Returns a test, to be polled, of whether some process has been in one call for too long. Null is no limit. */
export function watchTraces(folder: string, stallTimeoutMs: number | null): () => boolean {
  const seen = new Map<string, { callCount: number; sinceMs: number }>();
  let lookedMs = 0;
  const isStalled = (file: string, limitMs: number): boolean => {
    const pulse = readPulse(join(folder, file));
    if (pulse?.newest?.status !== null) return false;
    const { callCount, newest } = pulse;
    if (seen.get(file)?.callCount !== callCount) seen.set(file, { callCount, sinceMs: lookedMs });
    const allowanceMs = Math.min(newest.bytes / GIB, 1024) * ALLOWANCE_MS_PER_GIB;
    // A process that died in a call leaves it in flight for ever.
    return lookedMs - (seen.get(file)?.sinceMs ?? lookedMs) > limitMs + allowanceMs && isAlive(file);
  };
  return () => {
    if (performance.now() - lookedMs < LOOK_EVERY_MS) return false;
    lookedMs = performance.now();
    try {
      const files = listTraceFiles(folder);
      const idle = files.length > MOST_IDLE_TRACES ? files.filter((file) => isSpent(folder, file)) : [];
      for (const file of idle.slice(1)) rmSync(join(folder, file), { force: true });
      return stallTimeoutMs !== null && files.some((file) => isStalled(file, stallTimeoutMs));
    } catch {
      // A file is held by another program, or the command removed the folder. That shows when it has ended.
      return false;
    }
  };
}

/** Its process has gone, met no OOM and was in no call. */
function isSpent(folder: string, file: string): boolean {
  if (isAlive(file)) return false;
  const pulse = readPulse(join(folder, file));
  return pulse?.cyclesCompleted === 0 && pulse.newest?.status !== null;
}

function isAlive(file: string): boolean {
  try {
    return process.kill(processIdOf(file), 0);
  } catch (error) {
    return errorCode(error) === 'EPERM';
  }
}
