// All that one try of a program left, in its folder or with the harness.
import { closeSync, openSync, readSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import type { Notes } from '../journal/notes.js';
import type { ProgramRecord } from '../record/program.js';
import type { Lists } from '../scan/tally.js';
import type { Exit } from '../supervisor/process.js';
import type { PytestSession } from './pytest.js';
import type { SuiteTest } from './suite.js';
import type { Trace } from './traces.js';

export const DRIVER_LOG_FILE = 'driver.log';
const DRIVER_LOG_READ_BYTES = 16 << 20;
const DRIVER_LOG_KEPT_LENGTH = 6000;

export type Facts = {
  folder: string;
  command: string[];
  /** Undefined when nobody saw it, because the harness had been killed. */
  exit: Exit | undefined;
  /** On the clock of the journals. */
  endedNs: bigint | undefined;
  /** How long a call had been in flight at the timeout, where that is long enough to call it a hang. */
  stuckMs: number | undefined;
  launcherNotes: Notes;
  outputTail: string;
  printed: Lists['ooms'];
  /** The output shows that a profiler was refused. */
  wantedCupti: boolean;
  /** The mode, if the tracer was offered to the program at all. */
  tracing: Exclude<ProgramRecord['tracing'], 'unused'>;
  traces: Trace[];
  pytest: PytestSession | undefined;
  /** Undefined when the program reports none. */
  tests: SuiteTest[] | undefined;
  junitProblems: string[];
  warnings: string[];
};

/** The calls that the driver's own log shows to have run out of memory, each with the log up to there. */
export function readDriverOoms(folder: string): { api: string; log: () => string }[] {
  const text = readStart(join(folder, DRIVER_LOG_FILE));
  return [...text.matchAll(/Returning 2\b.* from (cu[A-Za-z0-9]+).*/g)].map(({ 0: line, 1: api = '', index }) => ({
    api,
    log: () => text.slice(Math.max(0, index - DRIVER_LOG_KEPT_LENGTH), index + line.length),
  }));
}

/** Libraries look for every function that they know, and the driver logs each that it lacks. */
export function dropLookups(log: string | undefined): string | undefined {
  // The first line may have lost its start.
  return log?.replace(/^(?!\[).*\n(?=\[)/, '').replace(/^.*(?:cuGetProcAddress|exceeds the driver version).*\n?/gm, '');
}

/** A program that makes failing calls in a loop logs each of them. */
export function trimDriverLog(folder: string): void {
  if (measureDriverLog(folder) > DRIVER_LOG_READ_BYTES)
    truncateSync(join(folder, DRIVER_LOG_FILE), DRIVER_LOG_READ_BYTES);
}

export function measureDriverLog(folder: string): number {
  return statSync(join(folder, DRIVER_LOG_FILE), { throwIfNoEntry: false })?.size ?? 0;
}

function readStart(path: string): string {
  let file: number | undefined;
  try {
    file = openSync(path, 'r');
    const bytes = Buffer.allocUnsafe(DRIVER_LOG_READ_BYTES);
    return bytes.toString('utf8', 0, readSync(file, bytes));
  } catch {
    // Older drivers keep no log.
    return '';
  } finally {
    if (file !== undefined) closeSync(file);
  }
}
