// What tracing costs PyTorch loops, beside compute-sanitizer. Needs a GPU, and PyTorch in `python` or in $PYTHON.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { exec } from '../harness/commands/library.js';
import { median } from '../harness/diagnosis/statistics.js';
import { packageRoot } from '../harness/package.js';
import { inScratch } from '../harness/scratch.js';
import type { Figure } from './figure.js';

type Kind = 'plain' | 'traced' | 'sanitizer';
type Worker = { kind: Kind; timesMs: Record<string, number[]> };

const LOOPS = [
  { loop: 'launch', title: '5,000 launches', limit: 1.03 },
  { loop: 'load', title: '96 pinned DataLoader batches', limit: 1.03 },
  { loop: 'pin', title: '40 pins and frees of 1 MiB', limit: 1.05 },
];

export async function benchTracer(): Promise<Figure[]> {
  const memory = await timeLoops(
    'memory',
    LOOPS.map(({ loop }) => loop),
  );
  const all = await timeLoops('all', ['launch']);
  return [
    ...LOOPS.flatMap(({ loop, title, limit }) => [
      { name: `${title}, untraced`, value: memory('plain', loop), unit: 'ms' },
      { name: `${title}, traced`, value: memory('traced', loop) / memory('plain', loop), unit: 'x', limit },
      { name: `${title}, compute-sanitizer`, value: memory('sanitizer', loop) / memory('plain', loop), unit: 'x' },
    ]),
    { name: '5,000 launches, --trace all', value: all('traced', 'launch') / all('plain', 'launch'), unit: 'x' },
  ];
}

/** Gives the typical time of one kind of worker in one loop. */
function timeLoops(trace: 'memory' | 'all', loops: string[]): Promise<(kind: Kind, loop: string) => number> {
  return inScratch('bench', async (folder) => {
    const times = join(folder, 'times.json');
    const command = [process.env.PYTHON ?? 'python', join(packageRoot(), 'bench/torch_loops.py'), times, ...loops];
    const { cases, problem } = await exec(command, { out: join(folder, 'out'), trace });
    const { outcome, program, outputTail } = cases[0] ?? {};
    if (outcome !== 'passed' || program?.tracing !== trace)
      throw new Error(`The loop did not run traced: ${problem ?? outputTail ?? program?.warnings.join(' ')}`);
    const workers = JSON.parse(readFileSync(times, 'utf8')) as Worker[];
    return (wanted, loop) =>
      median(workers.filter(({ kind }) => kind === wanted).map(({ timesMs }) => median(timesMs[loop] ?? [])));
  });
}
