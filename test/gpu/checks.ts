// What a healthy driver does. `npm run test:gpu` holds a real one to this, and `npm test` the simulator.
import assert from 'node:assert/strict';

const PROLOGUE =
  'cuInit\ngpu = cuDeviceGet\ncontext = cuDevicePrimaryCtxRetain device=gpu\ncuCtxPushCurrent context=context\n';
const ONE = ['--case', 'legacy-revoke-trim-reset-fresh*'];
const POOL = 'pool = cuMemPoolCreate maxSize=2MiB\n';
const CHURN =
  'buffer = cuMemAllocFromPoolAsync size=1MiB pool=pool\ncuMemFreeAsync buffer=buffer\ncuStreamSynchronize\n';
const counter = (attribute, value) =>
  `seen = cuMemPoolGetAttribute pool=pool attribute=${attribute}\nexpect value=seen equals=${value}\n`;

const passes = ({ cases }) =>
  assert.deepEqual(
    cases
      .filter(({ outcome }) => outcome !== 'passed')
      .map(({ id, outcome, boundary, message }) => [id, outcome, boundary?.api, boundary?.status, message]),
    [],
  );
const failsIn =
  (api, status, cycle = null) =>
  ({ cases: [{ boundary }] }) =>
    assert.deepEqual([boundary.api, boundary.status, boundary.cycle], [api, status, cycle]);
const isOom =
  (api, cause) =>
  ({ firstOom }) =>
    assert.deepEqual([firstOom?.api, firstOom?.cause], [api, cause]);
const plan = (name, text, expect) => ({ name, plan: PROLOGUE + text, expect });
const preset = (name, args = [], expect = passes) => ({
  name,
  args: ['--matrix', name, '--cycles', '10', ...args],
  expect,
});

const FACTS = [
  plan(
    'a 2 MiB cap serves 32 MiB',
    `${POOL}repeat 99\ncuMemAllocFromPoolAsync size=1MiB pool=pool\nend`,
    failsIn('cuMemAllocFromPoolAsync', 2, 32),
  ),
  plan(
    'a 33 MiB cap serves 64 MiB',
    'pool = cuMemPoolCreate maxSize=33MiB\nrepeat 99\ncuMemAllocFromPoolAsync size=1MiB pool=pool\nend',
    failsIn('cuMemAllocFromPoolAsync', 2, 64),
  ),
  plan(
    'a pool reserves 32 MiB at a time',
    `${POOL}cuMemAllocFromPoolAsync size=1MiB pool=pool\n${counter('reserved', '32MiB')}${counter('used', '1MiB')}`,
    passes,
  ),
  plan(
    'a synchronize releases everything',
    `${POOL}${CHURN}${counter('reserved', 0)}${counter('reserved-high', '32MiB')}`,
    passes,
  ),
  plan(
    'a watermark takes only 0',
    `${POOL}cuMemPoolSetAttribute pool=pool attribute=used-high value=1`,
    failsIn('cuMemPoolSetAttribute', 1),
  ),
  plan(
    'access can be granted again',
    `${POOL}repeat 3\ncuMemPoolSetAccess pool=pool device=gpu access=readwrite,none\nend`,
    passes,
  ),
  plan(
    'an unknown attribute is status 1',
    'cuDeviceGetAttribute attribute=9999 device=gpu',
    failsIn('cuDeviceGetAttribute', 1),
  ),
  plan('a bad NUMA node is status 1', 'cuMemPoolCreate location=numa id=999', failsIn('cuMemPoolCreate', 1)),
  plan(
    'registering nothing is status 1',
    'pages = allocatePages size=1MiB\ncuMemHostRegister buffer=pages size=0',
    failsIn('cuMemHostRegister', 1),
  ),
  plan(
    'registering unmapped bytes is status 1',
    'pages = allocatePages size=1MiB\ncuMemHostRegister buffer=pages size=1GiB',
    failsIn('cuMemHostRegister', 1),
  ),
  plan(
    'registering twice is status 712',
    'pages = allocatePages size=1MiB\nrepeat 2\ncuMemHostRegister buffer=pages size=1MiB\nend',
    failsIn('cuMemHostRegister', 712, 1),
  ),
  plan(
    'unregistering twice is status 713',
    'pages = allocatePages size=1MiB\ncuMemHostRegister buffer=pages size=1MiB\nrepeat 2\ncuMemHostUnregister buffer=pages\nend',
    failsIn('cuMemHostUnregister', 713, 1),
  ),
  plan('cuMemHostAlloc needs no descriptor', 'limit resource=descriptors\ncuMemHostAlloc size=1MiB', passes),
  plan(
    'a missing process has no state',
    'cuCheckpointProcessGetState pid=2000000000',
    failsIn('cuCheckpointProcessGetState', 304),
  ),
  plan(
    'a process without CUDA has no state',
    `cuCheckpointProcessGetState pid=${process.pid}`,
    failsIn('cuCheckpointProcessGetState', 3),
  ),
];

const CAUSES = [
  {
    name: 'cap exceeded',
    args: ['--matrix', 'quick', '--no-settle', '--set', 'size=64MiB'],
    expect: isOom('cuMemAllocFromPoolAsync', 'pool-cap'),
  },
  {
    name: 'leaked uncapped pools',
    args: [...ONE, '--set', 'leak=pools', 'cap=none', '--cycles', '100000'],
    expect: isOom('cuMemPoolCreate', 'address-space'),
  },
  plan(
    'ulimit -v, in a pool',
    `limit resource=address-space headroom=16MiB\n${POOL}`,
    isOom('cuMemPoolCreate', 'address-space-limit'),
  ),
  plan(
    'ulimit -v, in cuMemHostAlloc',
    'limit resource=address-space headroom=16MiB\ncuMemHostAlloc size=256MiB',
    isOom('cuMemHostAlloc', 'address-space-limit'),
  ),
  {
    name: 'ulimit -v, in cuInit',
    plan: 'limit resource=address-space headroom=3GiB\ncuInit',
    expect: isOom('cuInit', 'address-space-limit'),
  },
  plan(
    'no descriptors left',
    `${POOL}limit resource=descriptors\n${CHURN}`,
    isOom('cuMemAllocFromPoolAsync', 'descriptor-limit'),
  ),
  {
    name: 'a request of 2^50 bytes',
    args: ['--set', 'allocator=host-alloc', 'size=2^50'],
    expect: isOom('cuMemHostAlloc', 'oversized-request'),
  },
  plan('more than the GPU holds', 'repeat 100\ncuMemAlloc size=8GiB\nend', isOom('cuMemAlloc', 'device-memory')),
];

const refused = ({ cases }) =>
  assert.deepEqual(
    cases.map(({ outcome, message }) => [outcome, /^Refused a claim/.test(message)]),
    cases.map(() => ['mismatch', true]),
  );

const FACTORS = [
  ...['allocators', 'warm', 'leaks', 'streams', 'copy', 'regions', 'auto', 'cuda-python'].map((name) => preset(name)),
  preset('reservations', [], (record) => {
    passes(record);
    const gpuBytes = record.environment.devices[0].memoryTotal;
    for (const { factors, reservations } of record.cases) {
      assert.equal(reservations.map(({ holder }) => holder.replace('-pool', '')).join('-'), factors.reserve);
      for (const { holder, bytes } of reservations.filter(({ holder }) => holder !== 'host-pool'))
        assert.ok(Math.abs(bytes / gpuBytes - 2) < 0.05, `${holder} took ${bytes} bytes on a GPU of ${gpuBytes}`);
    }
  }),
  { ...preset('checkpoint', ['--set', 'allocator=host-alloc,host-register']), name: 'checkpoint without a pool' },
  // Driver 580.178.04 fails this one. See docs/measurements.md.
  { ...preset('checkpoint', ['--set', 'allocator=host-pool,numa-pool,default-pool']), name: 'checkpoint with a pool' },
  preset('gpus', ['--devices', 'all']),
  preset('retain', [], (record) => {
    passes(record);
    const trims = record.cases.filter(({ factors }) => factors.trim === 'on').map(({ trims }) => trims);
    assert.deepEqual(
      trims.map(({ count, least }) => [count, least]),
      trims.map(() => [10, 32 << 20]),
    );
  }),
  {
    name: 'oversized claims',
    args: ['--matrix', 'regions', '--set', 'offset=4KiB,0xffffffffffffffff', 'claim=1MiB'],
    expect: refused,
  },
  {
    ...preset('sweep', [], (record) => {
      passes(record);
      for (const { sweep } of record.cases)
        assert.ok(sweep.bytes > 2 ** 30 && sweep.refusedWith === null, JSON.stringify(sweep));
    }),
    roomBytes: 3 * 2 ** 30,
  },
  {
    name: 'a leak stops at the floor',
    args: ['--set', 'allocator=host-alloc,host-register', 'leak=buffers', 'size=64MiB'],
    roomBytes: 2 ** 30,
    expect: ({ cases }) =>
      assert.deepEqual(
        cases.map(({ outcome, stoppedAtFloor }) => [outcome, stoppedAtFloor]),
        [
          ['passed', true],
          ['passed', true],
        ],
      ),
  },
];

const MATRIX = [
  {
    name: 'the default matrix',
    args: [],
    expect: (record) => {
      passes(record);
      assert.deepEqual([record.cases.length, record.warnings], [48, []]);
    },
  },
];

export const CHECKS = { facts: FACTS, causes: CAUSES, factors: FACTORS, matrix: MATRIX };
