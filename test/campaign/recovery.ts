// Judges a folder whose run was cut short, by the simulator's log and an undisturbed run with the same arguments.
import assert from 'node:assert/strict';
import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { assertNoStackTrace, pinprobe, readIfThere, readRecord, runArguments } from './command.js';
import { readSimLog, splitTries } from './sim-log.js';

export const VARIANTS = [
  {},
  { repeat: 3 },
  { fault: 'oom:cuMemPoolTrimTo:after=7:access=revoke' },
  { repeat: 3, fault: 'seed=5+oom:cuMemAllocFromPoolAsync:chance=0.004+crash:cuMemPoolTrimTo:chance=0.004' },
];

/** The earlier run has the same cases, all passed. Only this count tells its files from the new run's. */
export const EARLIER_CYCLES = 133;

export async function runUndisturbed(work, name, variant) {
  const folder = join(work, name);
  const [out, log] = [join(folder, 'out'), join(folder, 'sim.log')];
  mkdirSync(folder);
  const { exitCode, all, durationMs } = await pinprobe(runArguments(work, out, variant), { log });
  assert.equal(exitCode, variant.fault ? 1 : 0, all);
  const record = readRecord(out);
  const { inspections, tries } = splitTries(readSimLog(log));
  assert.equal(tries.length, triesOf(record).length);
  return { variant, out, log, record, durationMs, inspections, tries };
}

const triesOf = ({ cases }) => cases.flatMap(({ id, tries }) => tries.map((each) => ({ id, ...each })));

/** Runs `report` on a folder that holds the new run's record, and returns how many tries it recovered. */
export async function judgeRecovery(reference, out, log, printed) {
  const saved = readRecord(out);
  const { tries: started } = splitTries(readSimLog(log), reference.inspections);
  const expected = triesOf(reference.record);
  const last = started.at(-1) ?? [];
  const lastEnded = last.length === reference.tries[started.length - 1]?.length || last.some(({ status }) => status);
  const ranToEnd = started.length === expected.length && lastEnded;
  if (!saved.complete) assertNothingGreen(out);
  else assert.ok(ranToEnd, 'the record is complete, and the run was not');

  const report = await pinprobe(['report', out]);
  assertNoStackTrace(report);
  const record = readRecord(out);
  const recovered = triesOf(record);
  assert.deepEqual(recovered, expected.slice(0, recovered.length));
  assert.ok(
    recovered.length >= started.length - 1,
    `${started.length} tries began, and ${recovered.length} were recovered`,
  );
  assert.ok(recovered.length <= started.length - (last.length > 0 && !lastEnded), 'an unfinished try has an outcome');
  // A call that came after the failing one shows that the failure had been recorded.
  if (last.slice(0, -1).some(({ status }) => status)) assert.equal(recovered.length, started.length, 'an OOM was lost');
  for (const [index, result] of record.cases.entries()) {
    const whole = reference.record.cases[index];
    assert.notEqual(result.cyclesCompleted, EARLIER_CYCLES, 'a result of the earlier run came back');
    if (printed.includes(` ${result.id} `)) assert.deepEqual(result.tries, whole.tries, `${result.id} was lost`);
    if (result.tries.length < whole.tries.length) assert.notEqual(result.outcome, 'passed', `${result.id} lacks tries`);
    else assert.deepEqual(essenceOf(result), essenceOf(whole));
  }

  const failed = recovered.some(({ outcome }) => outcome !== 'passed');
  assert.equal(report.exitCode, failed ? 1 : saved.complete && !saved.problem ? 0 : 2, report.all);
  assert.equal(record.complete, saved.complete);
  assert.ok(existsSync(join(out, 'report.html')), report.all);
  if (!saved.complete) assertNothingGreen(out);
  return { recovered: recovered.length, unsaved: recovered.length - triesOf(saved).length, complete: saved.complete };
}

const essenceOf = ({ outcome, cyclesCompleted, boundary }) => [outcome, cyclesCompleted, boundary.api, boundary.cycle];

/** What a job would upload: neither the record nor JUnit may read as a pass. */
export function assertNothingGreen(out) {
  assert.notEqual(readRecord(out)?.result, 'passed');
  const junit = readIfThere(join(out, 'junit.xml'));
  if (junit) assert.match(junit, /<(failure|error)[ >]/, 'junit.xml is green');
}
