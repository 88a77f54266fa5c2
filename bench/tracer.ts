// What tracing costs PyTorch and CuPy loops, beside compute-sanitizer. Needs Linux, a GPU with 60 GiB, and both
// frameworks in `python` or in $PYTHON.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { exec } from '../harness/commands/library.js';
import { median } from '../harness/shared/diagnosis/statistics.js';
import { inScratch } from '../harness/shared/files/scratch.js';
import { packageRoot } from '../harness/shared/package.js';
import type { Figure } from './figure.js';

type Kind = 'traced' | 'cupti' | 'all' | 'sanitizer';
/** How long a step took, and how long it took the worker's untraced partner just before or after. */
type Turn = [us: number, plainUs: number];
type Worker = { kind: Kind; turnsUs: Record<string, Turn[]> };

const LOOPS = [
  { loop: 'launch', title: 'A launch', limit: 1.005 },
  { loop: 'train', title: 'A training step from a pinned DataLoader', limit: 1.01 },
  { loop: 'load', title: 'A pinned DataLoader batch with no model' },
  { loop: 'pin', title: 'A pin and unpin of 4 MiB', limit: 1.05 },
];
/** Left alone, glibc gives a batch's memory back to the system in some workers and not in others, which halves their speed. */
const STEADY_HEAP = { MALLOC_MMAP_THRESHOLD_: String(32 << 20), MALLOC_TRIM_THRESHOLD_: String(1 << 30) };
const CACHES = [
  { loop: 'cached_torch', cache: 'PyTorch' },
  { loop: 'cached_cupy', cache: 'CuPy' },
];

export async function benchTracer(): Promise<Figure[]> {
  const { workers, inspected } = await timeLoops();
  const slowdown = (kind: Kind, loop: string): number => compare(workers, kind, loop).mean;
  const untracedUs = (loop: string): number =>
    median(listTurns(workers, 'traced', loop).flatMap((turns) => turns.map(([, plainUs]) => plainUs)));
  return [
    ...LOOPS.flatMap(({ loop, title, limit }) => [
      { name: `${title}, untraced`, value: untracedUs(loop), unit: 'µs' },
      { name: `${title}, traced`, value: slowdown('traced', loop), unit: 'x', limit },
      // With a larger error, the figure above cannot be told from its limit.
      {
        name: `${title}, standard error`,
        value: 100 * compare(workers, 'traced', loop).error,
        unit: '%',
        limit: limit && Math.round(5000 * (limit - 1)) / 100,
      },
      { name: `${title}, compute-sanitizer`, value: slowdown('sanitizer', loop), unit: 'x' },
    ]),
    { name: 'A launch, through CUPTI', value: slowdown('cupti', 'launch'), unit: 'x' },
    { name: 'A launch, --trace all', value: slowdown('all', 'launch'), unit: 'x' },
    { name: 'A cudaMallocAsync and cudaFreeAsync, untraced', value: untracedUs('from_pool'), unit: 'µs' },
    {
      name: 'A cudaMallocAsync and cudaFreeAsync, added',
      value: (slowdown('traced', 'from_pool') - 1) * untracedUs('from_pool'),
      unit: 'µs',
      limit: 3,
    },
    ...CACHES.flatMap(({ loop, cache }) => [
      { name: `A cached pin and release in ${cache}, untraced`, value: untracedUs(loop), unit: 'µs' },
      {
        name: `A cached pin and release in ${cache}, added`,
        value: inspected.includes(cache) ? (slowdown('traced', loop) - 1) * untracedUs(loop) : Number.NaN,
        unit: 'µs',
        limit: 3,
      },
    ]),
  ];
}

function listTurns(workers: Worker[], wanted: Kind, loop: string): Turn[][] {
  return workers.flatMap(({ kind, turnsUs }) => (kind === wanted && turnsUs[loop] ? [turnsUs[loop]] : []));
}

/** A worker's median is one sample, because its turns share whatever makes it or its partner fast or slow. */
function compare(workers: Worker[], kind: Kind, loop: string): { mean: number; error: number } {
  return estimateMean(
    listTurns(workers, kind, loop).map((turns) => median(turns.map(([us, plainUs]) => us / plainUs))),
  );
}

function estimateMean(samples: number[]): { mean: number; error: number } {
  const mean = samples.reduce((sum, sample) => sum + sample, 0) / samples.length;
  const squares = samples.reduce((sum, sample) => sum + (sample - mean) ** 2, 0);
  return { mean, error: Math.sqrt(squares / (samples.length - 1) / samples.length) };
}

function timeLoops(): Promise<{ workers: Worker[]; inspected: string[] }> {
  return inScratch('bench', async (folder) => {
    const times = join(folder, 'times.json');
    const command = [process.env.PYTHON ?? 'python', join(packageRoot(), 'bench/torch_loops.py'), times];
    const { cases, problem } = await exec(command, { out: join(folder, 'out'), timeout: '5m', env: STEADY_HEAP });
    const { outcome, program, outputTail, facts } = cases[0] ?? {};
    if (outcome !== 'passed')
      throw new Error(`The loops did not run traced: ${problem ?? outputTail ?? program?.warnings.join(' ')}`);
    const inspected = (facts?.ledger?.caches ?? []).flatMap((cache) => (cache.problem ? [] : cache.name));
    return { workers: JSON.parse(readFileSync(times, 'utf8')) as Worker[], inspected };
  });
}
