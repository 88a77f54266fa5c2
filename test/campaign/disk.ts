// A disk that fills at any point of a run, and folders that cannot be written, on a tmpfs that only we can see.
import assert from 'node:assert/strict';
import { chmodSync, cpSync, mkdirSync, statfsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { assertNoProcessIn, assertNoStackTrace, pinprobe, readRecord, runArguments } from './command.js';
import { randomFor } from './random.js';
import { assertNothingGreen, judgeRecovery, runUndisturbed, VARIANTS } from './recovery.js';
import { inParallel } from './tally.js';

const ROOMY = 'size=64m,nr_inodes=10000';

/** Starts this program again in a mount namespace, where it calls `breakDisksHere`. */
export async function breakDisks({ short, seed, work, tally }) {
  const again = [process.execPath, fileURLToPath(import.meta.url), '--namespace-of', work, '--seed', String(seed)];
  const { ipcOutput } = await execa(
    'unshare',
    ['--map-root-user', '--mount', ...again, ...(short ? ['--short'] : [])],
    {
      ipc: true,
      stdout: 'inherit',
    },
  );
  Object.assign(tally, ipcOutput[0]);
}

export async function breakDisksHere(campaign) {
  const { short, seed, work, tally } = campaign;
  for (const [number, variant] of [VARIANTS[0], VARIANTS[2]].entries()) {
    const reference = await runUndisturbed(work, `disk-${number}`, variant);
    const limits = chooseLimits(await measure(reference, work), short, randomFor(seed, 'disk', number));
    await inParallel(limits.length, 2, (index) => {
      const folder = join(work, `full-${number}-${index}`);
      return tally.check(`${folder}: ${limits[index]}`, folder, () =>
        fillDisk(campaign, reference, folder, limits[index]),
      );
    });
    if (number === 0) await denyWrites(campaign, reference);
  }
}

async function onTmpfs(folder, options, action) {
  const disk = join(folder, 'disk');
  mkdirSync(disk, { recursive: true });
  await execa('mount', ['-t', 'tmpfs', '-o', options, 'tmpfs', disk]);
  try {
    return await action(disk, (changed) => execa('mount', ['-o', `remount,${changed}`, disk]));
  } catch (error) {
    cpSync(disk, join(folder, 'kept'), { recursive: true });
    throw error;
  } finally {
    await execa('umount', [disk]);
  }
}

function measure({ out }, work) {
  return onTmpfs(join(work, 'measure'), ROOMY, (disk) => {
    cpSync(out, join(disk, 'out'), { recursive: true });
    const { blocks, bfree, bsize, files, ffree } = statfsSync(disk);
    return { pages: blocks - bfree, pageBytes: bsize, inodes: files - ffree };
  });
}

/** Limits on pages and on inodes, spread evenly over what the run needs, and more where the last save falls. */
function chooseLimits({ pages, pageBytes, inodes }, short, random) {
  const spread = (from, to, count) =>
    Array.from({ length: count }, (_, index) => from + Math.floor(((index + random.fraction()) / count) * (to - from)));
  const sizes = [...spread(1, pages, short ? 1 : 20), ...spread(pages - 6, pages + 10, short ? 2 : 16)];
  const counts = spread(1, inodes + 5, short ? 1 : 14);
  return [...sizes.map((count) => `size=${count * pageBytes}`), ...counts.map((count) => `nr_inodes=${count}`)];
}

function fillDisk({ work, tally }, reference, folder, limit) {
  return onTmpfs(folder, `${ROOMY},${limit}`, async (disk, remount) => {
    const [out, log] = [join(disk, 'out'), join(folder, 'sim.log')];
    const run = await pinprobe(runArguments(work, out, reference.variant), { log });
    assertNoStackTrace(run);
    await assertNoProcessIn(folder);
    const full = /disk\s+is\s+full|No\s+space\s+left/.test(run.all);
    const usual = reference.variant.fault ? 1 : 0;
    assert.ok(
      full ? [2, usual || 2].includes(run.exitCode) : run.exitCode === usual,
      `exit ${run.exitCode}: ${run.all}`,
    );
    if (full) assertNothingGreen(out);
    else assert.deepEqual(readRecord(out).counts, reference.record.counts);
    tally.count(full ? 'the disk filled: not green, and the message says why' : 'the run just fitted');

    await remount(ROOMY);
    if (readRecord(out)) await judgeRecovery(reference, out, log, run.stdout);
  });
}

async function denyWrites({ work, tally }, reference) {
  // Root ignores permission bits, but not from a user namespace in which it has no rights.
  const ways = {
    'the file system is read-only': { deny: (_, remount) => remount('ro') },
    'permission denied': { deny: (out) => chmodSync(out, 0o555), wrapper: ['unshare', '--user'] },
  };
  for (const [reason, { deny, wrapper }] of Object.entries(ways)) {
    const folder = join(work, 'read-only');
    await tally.check(reason, folder, () =>
      onTmpfs(folder, ROOMY, async (disk, remount) => {
        const out = join(disk, 'out');
        cpSync(reference.out, out, { recursive: true });
        await deny(out, remount);
        for (const args of [runArguments(work, out), runArguments(work, join(out, 'new')), ['report', out]]) {
          const { exitCode, all } = await pinprobe(args, { wrapper });
          assert.equal(exitCode, 2, all);
          assert.match(all, new RegExp(`^pinprobe: Cannot write to the output folder .*: ${reason}\\.$`));
          tally.count(`refused: ${reason}`);
        }
        assert.deepEqual(readRecord(out), reference.record);
        const copied = await pinprobe(['report', out, '--out', join(folder, 'copy')], { wrapper });
        assert.equal(copied.exitCode, 0, copied.all);
      }),
    );
  }
}
