import { rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { beforeAll, describe, expect, test } from 'vitest';
import { LINUX } from '../support/cli.js';

describe.runIf(LINUX)('walks at highs', () => {
  const program = join(tmpdir(), `pinprobe-pace-${process.pid}`);
  beforeAll(async () => {
    await execa('c++', ['-std=c++17', '-o', program, 'test/probe-cpp/pace-checks.cpp', 'probe-cpp/inspector/pace.cpp']);
    return () => rmSync(program);
  });

  async function play(cost, course) {
    const { stdout } = await execa(program, { input: [cost, ...course.flat()].join(' '), lines: true });
    const walks = stdout.map((line) => line.split(' ').map(Number));
    expect(walks.length * cost).toBeLessThanOrEqual(course.at(-1)[0] / 100);
    return walks.map(([age, , mebibytes]) => ({ age, mebibytes }));
  }

  // A training loop on a busy machine: a warm-up whose list has no name yet, then a second of leaking.
  test.each([0.005, 0.01, 0.015, 0.02])('reach a short leak after a higher warm-up, at %d s a walk', async (cost) => {
    const course = [
      [7.8, 0, 0],
      [9.3, 712, 0],
      [9.31, 0, 0],
      [9.6, 8, 0],
      [10.8, 8, 0],
      [12, 600, 1],
    ];
    const walks = await play(cost, course);
    expect(walks.at(-1).age).toBeGreaterThan(10.8);
    expect(walks.at(-1).mebibytes).toBeGreaterThan(600 / 10);
  });

  test.each([0.005, 0.1])('stay close to a long leak, at %d s a walk', async (cost) => {
    const walks = await play(cost, [
      [5, 0, 1],
      [600, 4000, 1],
    ]);
    expect(walks.at(-1).mebibytes).toBeGreaterThan(3000);
  });

  test('stop in a loop that rises and falls at each step', async () => {
    const walks = await play(
      0.005,
      Array.from({ length: 2000 }, (_, step) => [5 + step / 2, (step % 2) * 100, 1]),
    );
    expect(walks.length).toBeLessThan(40);
  });

  test('are few in a minute of a loop that holds each batch for half of its step', async () => {
    const steps = Array.from({ length: 20_000 }, (_, step) => 5 + 0.0031 * step);
    const course = steps.flatMap((age) => [
      [age, 2, 1],
      [age + 0.0015, 2, 1],
      [age + 0.0016, 0, 1],
      [age + 0.003, 0, 1],
    ]);
    expect((await play(0.005, course)).length).toBeLessThan(8);
  });

  test('start again for a leak below the height of a loop', async () => {
    const loop = Array.from({ length: 200 }, (_, step) => [5 + step / 2, (step % 2) * 100, 1]);
    const walks = await play(0.005, [...loop, [105, 0, 1], [115, 40, 1], [116, 40, 1]]);
    expect(walks.at(-1).age).toBeGreaterThan(105);
    expect(walks.at(-1).mebibytes).toBeGreaterThan(35);
  });
});
