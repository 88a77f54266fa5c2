import { describe, test } from 'vitest';
import { LINUX, scratch } from '../support/cli.js';
import { CHECKS } from './checks.js';
import { perform } from './perform.js';

// The checks were measured on Linux, and use its limits and checkpoints.
describe.runIf(LINUX).each(Object.keys(CHECKS))('the simulator behaves as the real driver: %s', (group) => {
  test.each(CHECKS[group])('$name', async (check) => {
    check.expect(await perform(check, scratch(), ['--simulate']));
  });
});
