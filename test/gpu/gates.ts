// --max-leak and --refuse-above on real frameworks. It needs what holders.ts needs.
import { deepStrictEqual, match } from 'node:assert';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { checkPrograms, compiled, PROGRAMS, pytestOn, python } from './side-by-side.js';

const MIB = 2 ** 20;
const LEAKING = readFileSync(join(PROGRAMS, 'gated_suite.py'), 'utf8').match(/(?<=def )test_leaks\w+/g);

const gated = (...words) => [
  pytestOn('gated_suite.py', words),
  ({ pinned, record }) => {
    deepStrictEqual(
      pinned.leaks.map(({ test }) => test.split('::')[1]).sort(),
      ['forgotten (fixture)', ...LEAKING].sort(),
    );
    deepStrictEqual(record.cases[0].facts.tests.failed, 1);
  },
  { maxLeak: '1MiB' },
];

const refused = (start) => [
  start,
  ({ record: { cases }, pinned }) => {
    deepStrictEqual(
      [cases[0].explanation?.cause, cases[0].boundary.bytes, pinned.heldBytes],
      ['imposed-limit', 32 * MIB, 192 * MIB],
    );
  },
  { refuseAbove: '200MiB' },
];

await checkPrograms({
  '--max-leak': gated(),
  '--max-leak with -n 2': gated('-n', '2'),
  ...Object.fromEntries([
    ...['torch', 'cupy', 'cuda.core'].map((way) => [way, refused(python('pins_until_refused.py', way))]),
    ...['cudaMallocHost', 'cuMemAllocHost', 'cudaHostRegister', 'cuMemCreate'].map((way) => [
      way,
      refused(compiled('pins_until_refused.cpp', way)),
    ]),
  ]),
  'a program with a fallback': [
    python('pins_until_refused.py', 'fallback'),
    ({ record, warnings }) => {
      deepStrictEqual(record.result, 'passed');
      match(warnings, /handled 26 OOMs.*pinprobe's own/);
    },
    { refuseAbove: '200MiB' },
  ],
});
