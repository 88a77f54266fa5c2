// Two runs that want one folder, and a child that prints without end.
import assert from 'node:assert/strict';
import { cpSync, mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { assertNoProcessIn, partIn, pinprobe, readIfThere, readRecord, runArguments } from './command.js';
import { pause, randomFor } from './random.js';
import { runUndisturbed } from './recovery.js';

export async function raceRuns({ short, seed, work, tally }) {
  const reference = await runUndisturbed(work, 'races', {});
  const dead = execa('true');
  await dead;
  for (let index = 0; index < (short ? 3 : 45); index++) {
    const folder = join(work, `race-${index}`);
    const [out, log] = [join(folder, 'out'), join(folder, 'sim.log')];
    await tally.check(folder, folder, async () => {
      // In turn: no folder, an earlier run, and an earlier run with the lock of a dead harness.
      mkdirSync(folder);
      if (index % 3 > 0) cpSync(reference.out, out, { recursive: true });
      if (index % 3 > 1) writeFileSync(join(out, '.pinprobe-lock'), `${dead.pid} ${hostname()}`);
      const first = pinprobe(runArguments(work, out), { log });
      await pause(randomFor(seed, 'races', index).fraction() ** 3 * reference.durationMs);
      const runs = await Promise.all([first, pinprobe(runArguments(work, out), { log })]);

      const refused = runs.filter(({ exitCode }) => exitCode !== 0);
      assert.ok(refused.length < 2, 'both were refused');
      for (const { exitCode, all } of refused)
        assert.match(`${exitCode} ${all}`, /^2 pinprobe: Another pinprobe is working in/);
      assert.ok(readIfThere(log) === readIfThere(reference.log).repeat(2 - refused.length), 'their calls overlap');
      assert.deepEqual(readRecord(out).counts, reference.record.counts);
      assert.deepEqual(namesIn(out), namesIn(reference.out));
      tally.count(refused.length > 0 ? 'one ran, and one was refused' : 'one ran after the other');
    });
  }
}

const namesIn = (folder) => readdirSync(folder, { recursive: true }).sort();

export async function floodOutput({ short, work, tally }) {
  const floods = [
    ['print:cuMemPoolTrimTo:after=3', '--stall-timeout', 'hung'],
    ['print=64KiB:any', '--timeout', 'timeout'],
  ];
  for (const [fault, flag, outcome] of floods) {
    const folder = join(work, `flood-${outcome}`);
    const out = join(folder, 'out');
    await tally.check(fault, folder, async () => {
      const harness = pinprobe([
        ...['run', '--out', out, '--probe', partIn(work, 'probe'), `--simulate=${fault}`, flag, short ? '1s' : '10s'],
        ...['--case', 'legacy-revoke-trim-reset-fresh', '--cycles', '1000000000'],
      ]);
      let peakKiB = 0;
      const meter = setInterval(() => {
        peakKiB = Math.max(peakKiB, /VmHWM:\s*(\d+)/.exec(readIfThere(`/proc/${harness.pid}/status`))?.[1] ?? 0);
      }, 20);
      const { exitCode, all } = await harness.finally(() => clearInterval(meter));
      await assertNoProcessIn(folder);

      const [result] = readRecord(out).cases;
      assert.deepEqual([exitCode, result.outcome], [1, outcome], all);
      if (outcome === 'hung') assert.deepEqual([result.boundary.api, result.boundary.cycle], ['cuMemPoolTrimTo', 3]);
      for (const name of namesIn(out)) assert.ok(statSync(join(out, name)).size < 600 << 10, `${name} is too large`);
      assert.ok(peakKiB > 0 && peakKiB < 200 << 10, `the harness took ${peakKiB} KiB`);
      for (const text of [all, readIfThere(join(out, 'junit.xml'))]) assert.doesNotMatch(text, /[^\P{Cc}\n\t]/u);
      assert.doesNotMatch(all, /^\s*::|##\[/m);
      const leftOut = /left out ([\d,]+) bytes/.exec(readIfThere(join(out, 'cases', result.id, 'output.log')))[1];
      tally.count(`${fault}: MiB printed`, Math.round(leftOut.replaceAll(',', '') / 2 ** 20));
      tally.count(`${fault}: MiB that the harness took at most`, Math.round(peakKiB / 1024));
    });
  }
}
