// Runs cases one at a time, and keeps the folder's record current.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { diagnose } from '../diagnosis/diagnose.js';
import { errorCode, reasonOf, UserError } from '../errors.js';
import type { RunFolder } from '../folder/folder.js';
import { RESULT_FILE } from '../folder/layout.js';
import type { CaseRecord, ObservedRun, RunRecord, TryResult } from '../record/schema.js';
import { caseFolder } from '../record/vocabulary.js';
import type { CaseHeading } from './cases.js';
import { paceSaves } from './saver.js';
import { addTry, needsAnotherTry, notRun } from './tries.js';

/** One case, ready to run. */
export type Job = {
  heading: CaseHeading;
  /** Set when it is known not to be able to run. */
  skipReason?: string | undefined;
  /** Runs one fresh process, with its files in `folder`. Tries count from 1. */
  runTry: (folder: string, tryNumber: number, onCycle: (cyclesCompleted: number) => void) => Promise<TryResult>;
};

export type Progress =
  | { type: 'preparing' }
  | { type: 'running'; position: number; total: number; case: CaseRecord; tryNumber: number; cyclesCompleted: number }
  | { type: 'finished'; position: number; total: number; case: CaseRecord };

export type Observer = {
  /** Aborting ends the running case and finishes the reports. The run then resolves, marked as cancelled. */
  signal?: AbortSignal | undefined;
  onProgress?: ((progress: Progress) => void) | undefined;
  /** What a user's own program prints, as it comes. */
  onOutput?: ((text: string) => void) | undefined;
};

export type Conduct = Observer & {
  folder: RunFolder;
  /** Changed in place as the run goes. */
  run: ObservedRun;
  /** Builds and inspects, and notes what it finds in `run`. A UserError becomes the run's `problem`. */
  prepare: () => Promise<Job[]>;
  /** Writes the record and its reports. Only the final call has to write them all. */
  save: (record: RunRecord, final: boolean) => void;
};

export async function conductRun(conduct: Conduct): Promise<RunRecord> {
  const { run, signal, onProgress } = conduct;
  const startedMs = performance.now();
  const current = (): RunRecord => diagnose({ ...run, durationMs: Math.round(performance.now() - startedMs) });
  const saver = paceSaves(() => conduct.save(current(), false));
  try {
    saver.saveNow();
    onProgress?.({ type: 'preparing' });
    const jobs = await conduct.prepare();
    run.cases = jobs.map(({ heading, skipReason }) => ({
      ...notRun(heading),
      ...(skipReason && { outcome: 'skipped', message: skipReason }),
    }));
    saver.saveNow();
    for (const [index, job] of jobs.entries()) {
      await runJob(conduct, job, index);
      saver.saveSoon();
    }
    run.complete = true;
  } catch (error) {
    if (signal?.aborted) run.cancelled = true;
    else run.problem = describeProblem(error, conduct.folder);
  } finally {
    saver.stop();
  }

  const record = current();
  try {
    conduct.save(record, true);
    return record;
  } catch (error) {
    // Whoever waits for the files must not take this run for green.
    run.problem ??= describeProblem(error, conduct.folder);
  }
  try {
    conduct.save(current(), false);
  } catch {
    // No room even for the record. The last one saved says that it is unfinished, and `report` recovers the rest.
  }
  return current();
}

async function runJob({ run, folder, signal, onProgress }: Conduct, job: Job, index: number): Promise<void> {
  const place = { position: index + 1, total: run.cases.length };
  let result = run.cases[index] ?? notRun(job.heading);
  while (needsAnotherTry(result, run.settings.repeat)) {
    signal?.throwIfAborted();
    const tryNumber = result.tries.length + 1;
    const onCycle = (cyclesCompleted: number): void =>
      onProgress?.({ type: 'running', ...place, case: result, tryNumber, cyclesCompleted });
    onCycle(0);
    const path = folder.claim(`${caseFolder({ id: result.id, shownTry: tryNumber })}/`);
    const tried = await job.runTry(path, tryNumber, onCycle);
    result = addTry(result, tried);
    run.cases[index] = result;
    // The record is saved at intervals. This is what `report` recovers if the harness is killed in between.
    writeFileSync(join(path, RESULT_FILE), `${JSON.stringify(tried)}\n`);
    if (tried.interrupted) signal?.throwIfAborted();
  }
  onProgress?.({ type: 'finished', ...place, case: result });
}

function describeProblem(error: unknown, folder: RunFolder): string {
  if (error instanceof UserError) return error.message;
  if (errorCode(error) === undefined) throw error;
  return `Cannot write to the output folder ${folder.path}: ${reasonOf(error)}.`;
}
