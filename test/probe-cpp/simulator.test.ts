// What the simulator does for a user's program. test/gpu/simulator.test.ts has the facts that a plan can check.
import { execa } from 'execa';
import { beforeAll, expect, test } from 'vitest';
import { doctor } from '../../harness/index.js';
import { readSimLog } from '../campaign/sim-log.js';
import { LINUX, scratchFile } from '../support/cli.js';
import { buildSimulated } from '../support/tracer.js';

const MIB = 2 ** 20;
let simulated: Awaited<ReturnType<typeof buildSimulated>>;
beforeAll(async () => {
  simulated = await buildSimulated();
});

/** The statuses of the calls whose names match. */
async function statusesOf(pattern, settings, script, before = []) {
  const log = scratchFile('calls.log', '');
  const [file, ...args] = [...before, simulated.program, ...script];
  await execa(file, args, { env: { ...simulated.env, PINPROBE_SIM: settings, PINPROBE_SIM_LOG: log } });
  return readSimLog(log)
    .filter(({ api }) => pattern.test(api))
    .map(({ status }) => status);
}

// The driver starts with 13 GiB, above the lowest 8, and each of the two pools takes 160.
test.each([
  ['180GiB', [2, 2, 2, 2]],
  ['340GiB', [0, 2, 0, 2]],
  ['342GiB', [0, 0, 0, 0]],
])('below a ceiling of %s, the default pool and the graph pool give %j', async (ceiling, statuses) => {
  const script = ['alloc-async=1', 'graph-node=1', 'alloc-async=1', 'graph-node=1'];
  expect(await statusesOf(/AllocAsync|AllocNode/, `address-ceiling=${ceiling}`, script)).toEqual(statuses);
});

test('capped pools take the size that is set', async () => {
  const script = Array(4).fill('from-pool=1');
  expect(await statusesOf(/PoolCreate/, 'address-ceiling=24GiB+capped-pool=1GiB', script)).toEqual([0, 0, 0, 2]);
});

test.each([
  [16, 6],
  [17, 3],
  [33, 1],
])('128 MiB of address space hold pins of %i MiB %i times', async (size, count) => {
  const statuses = await statusesOf(
    /HostAlloc/,
    `address-ceiling=${21 * 1024 + 128}MiB`,
    Array(count + 1).fill(`pin=${size * MIB}`),
  );
  expect(statuses).toEqual([...Array(count).fill(0), 2]);
});

test('a reset gives back what was pinned, and its address space', async () => {
  const pins = Array(6).fill(`pin=${16 * MIB}`);
  const settings = `address-ceiling=${21 * 1024 + 128}MiB+pinned-limit=96MiB`;
  const statuses = await statusesOf(/HostAlloc/, settings, [
    ...pins,
    'pin=1',
    'reset',
    `pin=${32 * MIB}`,
    `pin=${32 * MIB}`,
  ]);
  expect(statuses).toEqual([0, 0, 0, 0, 0, 0, 2, 0, 0]);
});

test.runIf(LINUX)('under ulimit -v with room for one default pool, the second fails', async () => {
  const limited = ['sh', '-c', `ulimit -v ${200 * MIB}; exec "$@"`, 'sh'];
  expect(await statusesOf(/AllocAsync|AllocNode/, '', ['graph-node=1', 'alloc-async=1'], limited)).toEqual([0, 2]);
});

test.each([
  ['mcdm', 'MCDM', 'yes'],
  ['tcc', 'TCC', 'no'],
])('the probe sees driver-model=%s', async (name, driverModel, answer) => {
  const { environment } = await doctor({ simulate: `driver-model=${name}` });
  expect(environment.devices[0]).toMatchObject({ driverModel, support: { 'host-pool': { answer } } });
});
