// npm run test:gpu [-- facts|causes|factors|matrix ...]. Needs Linux and a CUDA 13 driver. Runs stay in pinprobe-out/gpu.
import { join } from 'node:path';
import { CHECKS } from './checks.js';
import { perform } from './perform.js';

const groups = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(CHECKS);
const tally = { passed: 0, failed: 0 };
for (const group of groups) {
  if (!Object.hasOwn(CHECKS, group)) {
    console.error(`Unknown group '${group}'. Choose from: ${Object.keys(CHECKS).join(', ')}.`);
    process.exit(2);
  }
  for (const check of CHECKS[group]) {
    try {
      const record = await perform(check, join('pinprobe-out/gpu', check.name.replace(/\W+/g, '-')));
      check.expect(record);
      console.log(`ok      ${check.name} (${record.cases.length} cases, ${(record.durationMs / 1000).toFixed(1)} s)`);
      tally.passed++;
    } catch (error) {
      console.log(`FAILED  ${check.name}\n${error.message}`);
      tally.failed++;
    }
  }
}
console.log(`${tally.passed} passed, ${tally.failed} failed`);
process.exitCode = tally.failed === 0 ? 0 : 1;
