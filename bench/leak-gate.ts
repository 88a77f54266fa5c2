// A large suite under --max-leak against the same suite alone, on the simulator. Needs Linux, and pytest in `python` or
// in $PYTHON.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { copyAsDriver } from '../harness/run/machine/native.js';
import { median } from '../harness/shared/diagnosis/statistics.js';
import { quietly } from '../harness/shared/errors.js';
import { inScratch } from '../harness/shared/files/scratch.js';
import { packageRoot } from '../harness/shared/package.js';
import { buildPart } from '../harness/shared/toolchain/build.js';
import type { Figure } from './figure.js';

const TEST_COUNT = 20_000;
const ROUNDS = 5;
const TURN_MS = 100;

export async function benchLeakGate(): Promise<Figure[]> {
  const python = process.env.PYTHON ?? 'python';
  const driver = await copyAsDriver((await buildPart('simulator')).path);
  const words = [join(packageRoot(), 'bench/leak_gate_suite.py'), '-q', '-p', 'no:cacheprovider'];
  const environmentFor = (testCount: number): Record<string, string> => ({
    PINPROBE_DRIVER: driver,
    TEST_COUNT: String(testCount),
    PYTHONDONTWRITEBYTECODE: '1',
  });
  return inScratch('bench', async (folder) => {
    const gate = ['pytest', '--simulate', '--python', python, '--max-leak', '1MiB', '--out', join(folder, 'out'), '--'];
    const gated = [process.execPath, join(packageRoot(), 'dist/cli.js'), ...gate, ...words];
    // This builds the probe and the tracer.
    await timeInTurns([gated], environmentFor(1));
    const rounds: { aloneMs: number; gatedMs: number }[] = [];
    while (rounds.length < ROUNDS) {
      const commands = [[python, '-m', 'pytest', ...words], gated];
      const [aloneMs = 0, gatedMs = 0] = await timeInTurns(commands, environmentFor(TEST_COUNT));
      rounds.push({ aloneMs, gatedMs });
    }
    const aloneSeconds = median(rounds.map(({ aloneMs }) => aloneMs)) / 1000;
    const ratio = median(rounds.map(({ aloneMs, gatedMs }) => gatedMs / aloneMs));
    return [
      { name: '20,000 tests that each keep 64 bytes, alone', value: aloneSeconds, unit: 's' },
      { name: 'The same under --max-leak, with its reports', value: ratio, unit: '×', limit: 1.2 },
    ];
  });
}

/**
 * How long each command took from start to exit, in milliseconds. A shared machine's speed can halve from one second
 * to the next, so the commands take short turns, and each stands still during the others'.
 */
async function timeInTurns(commands: string[][], env: Record<string, string>): Promise<number[]> {
  const runs = commands.map((command) => ({ turns: runInTurns(command, env), spentMs: 0, isDone: false }));
  while (runs.some(({ isDone }) => !isDone)) {
    for (const run of runs.filter(({ isDone }) => !isDone)) {
      const startedMs = performance.now();
      run.isDone = (await run.turns.next()).done === true;
      run.spentMs += performance.now() - startedMs;
    }
  }
  return runs.map(({ spentMs }) => spentMs);
}

async function* runInTurns([file = '', ...args]: string[], env: Record<string, string>): AsyncGenerator<void> {
  const child = execa(file, args, { env, detached: true });
  const signalGroup = (signal: string): unknown => quietly(() => process.kill(-Number(child.pid), signal));
  while (!(await Promise.race([child, sleep(TURN_MS)]))) {
    signalGroup('SIGSTOP');
    yield;
    signalGroup('SIGCONT');
  }
}
