// Runs cases one at a time, and keeps the folder's record current.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { diagnose } from '../diagnosis/diagnose.js';
import { errorCode, reasonOf, UserError } from '../errors.js';
import type { RunFolder } from '../folder/folder.js';
import { caseFolder, TRY_FILES } from '../record/layout.js';
import type { ObservedRun, RunRecord } from '../record/schema.js';
import { addTry, needsAnotherTry, notRun } from '../record/tries.js';
import type { Job, Observer } from './job.js';
import type { Preparation } from './prepare.js';
import { paceSaves } from './saver.js';

export type Schedule = Observer & {
  folder: RunFolder;
  /** Changed in place as the run goes. */
  run: ObservedRun;
  /** Builds and inspects. A UserError becomes the run's `problem`. */
  prepare: () => Promise<Preparation>;
  /** Writes the record and its reports. Only the final call has to write them all. */
  save: (record: RunRecord, final: boolean) => void;
};

export async function runSchedule(schedule: Schedule): Promise<RunRecord> {
  const { run, signal, onProgress } = schedule;
  const startedMs = performance.now();
  const current = (): RunRecord =>
    diagnose({
      ...run,
      notices: [...run.notices, ...schedule.folder.describeMoves()],
      durationMs: Math.round(performance.now() - startedMs),
    });
  const saver = paceSaves(() => schedule.save(current(), false));
  try {
    saver.saveNow();
    onProgress?.({ type: 'preparing' });
    const { machine, simulated, notices, shards = run.shards, problem, jobs } = await schedule.prepare();
    Object.assign(run.environment, machine);
    Object.assign(run, { simulated: run.simulated || simulated === true, notices, shards });
    if (problem) throw new UserError(problem);
    run.cases = jobs.map(({ heading, skipReason }) => ({
      ...notRun(heading),
      ...(skipReason && { outcome: 'skipped', message: skipReason }),
    }));
    saver.saveNow();
    for (const [index, job] of jobs.entries()) {
      await runJob(schedule, job, index);
      saver.saveSoon();
    }
    run.complete = true;
  } catch (error) {
    if (signal?.aborted) run.cancelled = true;
    else run.problem = describeProblem(error, schedule.folder);
  } finally {
    saver.stop();
  }

  const record = current();
  try {
    schedule.save(record, true);
    return record;
  } catch (error) {
    // Whoever waits for the files must not take this run for green.
    run.problem ??= describeProblem(error, schedule.folder);
  }
  try {
    schedule.save(current(), false);
  } catch {
    // No room even for the record. The last one saved says that it is unfinished, and `report` recovers the rest.
  }
  return current();
}

async function runJob({ run, folder, signal, onProgress }: Schedule, job: Job, index: number): Promise<void> {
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
    writeFileSync(join(path, TRY_FILES.result), `${JSON.stringify(tried)}\n`);
    // Also when the try has an outcome: a test may have failed of an OOM before the rest were cut short.
    signal?.throwIfAborted();
  }
  onProgress?.({ type: 'finished', ...place, case: result });
}

function describeProblem(error: unknown, folder: RunFolder): string {
  if (error instanceof UserError) return error.message;
  if (errorCode(error) === undefined) throw error;
  return `Cannot write to the output folder ${folder.path}: ${reasonOf(error)}.`;
}
