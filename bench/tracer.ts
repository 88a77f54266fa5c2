// What tracing costs a launch-bound PyTorch loop. Needs a GPU, and PyTorch in `python` or in $PYTHON.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { exec } from '../harness/commands/library.js';
import { median } from '../harness/diagnosis/statistics.js';
import { packageRoot } from '../harness/package.js';
import { inScratch } from '../harness/scratch.js';
import type { Figure } from './figure.js';

type Worker = { kind: 'plain' | 'traced'; launchUs: number[] };

export async function benchTracer(): Promise<Figure[]> {
  const memory = await timeLaunches('memory');
  const all = await timeLaunches('all');
  return [
    { name: 'PyTorch launch, untraced', value: memory.plainUs, unit: 'us' },
    { name: 'PyTorch launch, memory calls traced', value: memory.tracedUs, unit: 'us' },
    { name: 'Slowdown, memory calls traced', value: memory.tracedUs / memory.plainUs, unit: 'x', limit: 1.03 },
    { name: 'Slowdown, all calls traced', value: all.tracedUs / all.plainUs, unit: 'x' },
  ];
}

function timeLaunches(trace: 'memory' | 'all'): Promise<{ plainUs: number; tracedUs: number }> {
  return inScratch('bench', async (folder) => {
    const times = join(folder, 'times.json');
    const command = [process.env.PYTHON ?? 'python', join(packageRoot(), 'bench/launch_loop.py'), times];
    const { cases, problem } = await exec(command, { out: join(folder, 'out'), trace });
    const { outcome, program, outputTail } = cases[0] ?? {};
    if (outcome !== 'passed' || program?.tracing !== trace)
      throw new Error(`The loop did not run traced: ${problem ?? outputTail ?? program?.warnings.join(' ')}`);
    const workers = JSON.parse(readFileSync(times, 'utf8')) as Worker[];
    const typicalUs = (wanted: Worker['kind']): number =>
      median(workers.filter(({ kind }) => kind === wanted).map(({ launchUs }) => median(launchUs)));
    return { plainUs: typicalUs('plain'), tracedUs: typicalUs('traced') };
  });
}
