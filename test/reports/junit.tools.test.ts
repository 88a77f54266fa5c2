// Needs xmllint and ../shared/junit/junit-10.xsd.
import { fileURLToPath } from 'node:url';
import { execaSync } from 'execa';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { renderJunit } from '../../reports/index.js';
import { makeLargeRun, makeMatrix, makeOomRun, makeRun, makeRunQuoting, makeUnfinishedRuns } from './records.js';
import { anyText, SEEDED } from './texts.js';

const SCHEMA = fileURLToPath(new URL('../../../shared/junit/junit-10.xsd', import.meta.url));

const validate = (input: string) =>
  execaSync('xmllint', ['--noout', '--nonet', '--schema', SCHEMA, '-'], { input, reject: false }).stderr;

it('validates for every kind of run', () => {
  const odd = [0, 0.0001, 1e-9, -5, 123_456_789.123_456, 1e30].map((durationMs) => makeOomRun({ durationMs }));
  for (const run of [makeRun(makeMatrix()), makeLargeRun(), ...odd, ...Object.values(makeUnfinishedRuns())]) {
    expect(validate(renderJunit(run))).toBe('- validates');
  }
});

it('validates whatever a child or driver emits', () => {
  fc.assert(
    fc.property(anyText, (text) => void expect(validate(renderJunit(makeRunQuoting(text)))).toBe('- validates')),
    SEEDED,
  );
});

it('would notice a file that breaks the schema', () => {
  expect(validate(renderJunit(makeOomRun()).replace('<testsuites ', '<testsuites skipped="0" '))).toContain(
    'fails to validate',
  );
});
