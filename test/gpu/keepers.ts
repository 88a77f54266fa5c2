// Which variable keeps the pinned memory, and how much of it is in use. Needs Linux, a GPU, and PyTorch, CuPy and numba
// in `python`. Each program that fails at a limit passes it once it follows the advice.
import { deepStrictEqual, match, ok } from 'node:assert';
import { checkPrograms, python } from './side-by-side.js';

const MIB = 2 ** 20;
const LIMIT = { refuseAbove: '800MiB' };
const run = (...words) => python('keepers.py', ...words);

/** Adds all that was found to a failure's message. */
const explained = (check) => (found) => {
  try {
    check(found);
  } catch (error) {
    const { keepers = [], walk, holders = [], at, atMs } = found.pinned ?? {};
    const { caches, pinned } = found.record.cases[0].facts?.ledger ?? {};
    const lines = [
      { at, atMs, walk, caches },
      ...keepers.slice(0, 6).map(({ pinnedAt, ...keeper }) => keeper),
      ...(pinned?.grownKeepers ?? []).map(({ holders, ...grown }) => ({ grown })),
      ...holders.slice(0, 6).map(({ bytes, roundingBytes, count, idle, cache, stack }) => {
        return { bytes, roundingBytes, count, idle, cache, line: stack.find(({ library }) => !library)?.line };
      }),
    ];
    throw new Error([error.message, ...lines.map((line) => JSON.stringify(line))].join('\n'));
  }
};

const sum = (holders, figureOf) => holders.reduce((total, holder) => total + figureOf(holder), 0);
const sumAsked = ({ holders }) =>
  sum(holders, ({ idle, bytes, roundingBytes = 0 }) => (idle ? 0 : bytes - roundingBytes));

function isWithin(found, least, most) {
  ok(found >= least && found <= most, `${found} is not from ${least} to ${most}`);
}

/** At the failed pin, the keeper has the blocks that the program counts, and `otherMib` covers what else is in use. */
const failsWith = (path, otherMib) =>
  explained(({ pinned, output }) => {
    const [, count, askedBytes] = /TRUTH (\d+) (\d+)/.exec(output).map(Number);
    const [keeper] = pinned.keepers;
    deepStrictEqual([pinned.at, pinned.walk.isStale, pinned.walk.isFinished], ['oom', false, true]);
    deepStrictEqual([keeper.path, keeper.file], [path, 'keepers.py']);
    // A DataLoader's thread fails a few batches ahead of the loop.
    isWithin(keeper.count, otherMib > 50 ? count - 6 : count, count);
    isWithin(sumAsked(pinned), askedBytes, askedBytes + otherMib * MIB);
  });

const passes = explained(({ record }) => deepStrictEqual(record.cases[0].outcome, 'passed'));

const leakAndCure = (name, check, more = {}) => ({
  [name]: [run(name), check, { ...LIMIT, ...more }],
  [`${name}, cured`]: [run(name, 'cured'), passes, { ...LIMIT, ...more }],
});

/** With no failure, only the walks at new highs can see a local variable. */
const growsIn = (path, least) =>
  explained(({ pinned }) => {
    const [keeper] = pinned.keepers;
    deepStrictEqual([keeper.path, keeper.kind, Boolean(keeper.growth)], [path, 'tensor', true]);
    isWithin(keeper.count, least, 120);
  });

await checkPrograms({
  "the frameworks' own objects": [python('../../fixtures/keepers/frameworks.py'), passes, { noInspect: true }],
  ...leakAndCure('views', failsWith('hard.items[*]', 80)),
  ...leakAndCure('copies', failsWith('metrics.items[*]', 80)),
  ...leakAndCure('offloads', failsWith('Keep.seen[*]', 48)),
  ...leakAndCure('replays_graph', failsWith('results[*]', 8)),
  ...leakAndCure('with_cupy', failsWith("frames[*]['pixels']", 1)),
  ...leakAndCure('with_numba', failsWith('staged[*]', 1)),
  ...leakAndCure('compiles', (found) => {
    failsWith('outputs[*]', 1)(found);
    match(found.output, /FRAMES 2\b/);
  }),
  ...leakAndCure(
    'only_caches',
    explained(({ pinned }) =>
      deepStrictEqual([pinned.keepers, sumAsked(pinned), pinned.heldBytes], [[], 0, 508 * MIB]),
    ),
  ),
  ...leakAndCure(
    'saves_activations',
    explained(({ pinned }) => isWithin(pinned.walk.nativeBytes, 700 * MIB, 800 * MIB)),
  ),
  'CuPy imported after CUDA started': [run('cupy_after_cuda'), failsWith("frames[*]['pixels']", 1), LIMIT],
  'PyTorch imported after CUDA started': [run('torch_after_cuda'), failsWith('Keep.seen[*]', 48), LIMIT],
  'a reserved segment': [
    run('offloads'),
    failsWith('Keep.seen[*]', 48),
    { ...LIMIT, env: { PYTORCH_CUDA_ALLOC_CONF: 'pinned_reserve_segment_size_mb:256', PYTHONDONTWRITEBYTECODE: '1' } },
  ],
  'views, in a run that passes': [run('views'), growsIn('hard.items[*]', 60)],
  // Its warm-up uses up much of the time that walks may take, so the last one can come early in the leak.
  'copies, in a run that passes': [run('copies'), growsIn('metrics.items[*]', 12)],
  'two torchrun ranks': [
    python(
      '-m',
      'torch.distributed.run',
      '--standalone',
      '--local-addr=127.0.0.1',
      '--nproc-per-node=2',
      'keepers.py',
      'offloads',
    ),
    explained(
      ({
        pinned: {
          keepers: [keeper],
        },
      }) => {
        deepStrictEqual([keeper.path, keeper.processes.toSorted()], ['Keep.seen[*]', ['rank 0', 'rank 1']]);
        isWithin(keeper.count, 120, 240);
      },
    ),
  ],
  'a killed program': [
    run('is_killed'),
    explained(({ pinned }) => {
      const [{ path, count, bytes }] = pinned.keepers;
      deepStrictEqual(
        [pinned.at, path, count, bytes, sumAsked(pinned)],
        ['death', 'shards[*]', 20, 160 * MIB, 120 * MIB],
      );
    }),
  ],
});
