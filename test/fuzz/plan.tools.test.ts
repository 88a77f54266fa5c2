import { expect, test } from 'vitest';
import { scratch } from '../support/cli.js';
import { fuzzPlans } from './fuzz.js';

test("the probe's plan parser takes 20,000 mutated plans under ASan and UBSan", async () => {
  const { exitCode, stderr } = await fuzzPlans(scratch(), ['-seed=1', '-runs=20000']);
  expect(exitCode, stderr.slice(-4000)).toBe(0);
  expect(stderr).toContain('Done 20000 runs');
});
