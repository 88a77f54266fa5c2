// SIGKILL of the harness, from start-up to its last save, in a folder that held a green run.
import assert from 'node:assert/strict';
import { cpSync, readdirSync, statSync, watch } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { assertNoProcessIn, assertNoStackTrace, pinprobe, readIfThere, readRecord, runArguments } from './command.js';
import { pause, randomFor } from './random.js';
import { EARLIER_CYCLES, judgeRecovery, runUndisturbed, VARIANTS } from './recovery.js';
import { inParallel } from './tally.js';

/** Most of a short run is Node starting, so most instants are drawn from a later mark. */
const INSTANTS = ['anywhere', 'clearing', 'cases', 'cases', 'cases', 'cases', 'saving'];

export async function killHarnesses({ short, seed, work, tally }) {
  const earlier = await runUndisturbed(work, 'kills-earlier', { cycles: EARLIER_CYCLES, repeat: 3 });
  const references = [];
  for (const [index, variant] of VARIANTS.entries())
    references.push(await runUndisturbed(work, `kills-${index}`, variant));

  await inParallel(short ? 14 : 308, 2, async (index) => {
    const [reference, instant] = [references[index % references.length], INSTANTS[index % INSTANTS.length]];
    const folder = join(work, `kill-${index}`);
    const [out, log] = [join(folder, 'out'), join(folder, 'sim.log')];
    await tally.check(`${folder}: ${instant}, ${JSON.stringify(reference.variant)}`, folder, async () => {
      cpSync(earlier.out, out, { recursive: true });
      const harness = pinprobe(runArguments(work, out, reference.variant), { log });
      await waitForInstant(instant, { harness, reference, out, log }, randomFor(seed, 'kills', index));
      harness.kill('SIGKILL');
      const { signal, stdout } = await harness;
      await assertNoProcessIn(folder);

      const record = readRecord(out);
      if (record?.runId === earlier.record.runId) {
        assert.deepEqual(contentsOf(out), contentsOf(earlier.out));
        tally.count('killed before it changed the folder: the earlier run is whole');
      } else if (!record) {
        const report = await pinprobe(['report', out]);
        assertNoStackTrace(report);
        assert.deepEqual([report.exitCode, readIfThere(log)], [2, '']);
        tally.count('killed before its first record: report exits 2');
      } else {
        const { recovered, unsaved, complete } = await judgeRecovery(reference, out, log, stdout);
        tally.count(
          !signal
            ? 'ended before the kill'
            : complete
              ? 'killed after its last record'
              : 'killed mid-run, and recovered',
        );
        tally.count('tries that came back', recovered);
        tally.count('tries that came back though run.json lacked them', unsaved);
      }
      if (record && index % 5 !== 0) return;
      const next = await pinprobe(runArguments(work, out));
      assert.equal(next.exitCode, 0, `the folder cannot be used again: ${next.all}`);
      assert.deepEqual(Object.keys(contentsOf(out)), Object.keys(contentsOf(references[0].out)));
    });
  });
}

async function waitForInstant(instant, { harness, reference, out, log }, random) {
  if (instant === 'anywhere') return pause(random.fraction() * reference.durationMs);
  if (instant === 'clearing') {
    const watcher = watch(out);
    await Promise.race([harness, new Promise((resolve) => watcher.once('change', resolve))]);
    watcher.close();
    return pause(random.fraction() * 25);
  }
  const bytes = statSync(reference.log).size * (instant === 'saving' ? 1 : random.fraction());
  while (harness.exitCode === null && (statSync(log, { throwIfNoEntry: false })?.size ?? -1) < bytes) await sleep(1);
  return pause(random.fraction() * (instant === 'saving' ? 50 : 10));
}

function contentsOf(folder) {
  const names = readdirSync(folder, { recursive: true }).filter((name) => name !== '.pinprobe-lock');
  const files = names.filter((name) => statSync(join(folder, name)).isFile()).sort();
  return Object.fromEntries(files.map((name) => [name, readIfThere(join(folder, name))]));
}
