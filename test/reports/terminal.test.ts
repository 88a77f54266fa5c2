import { stripVTControlCharacters } from 'node:util';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { renderTerminal } from '../../reports/index.js';
import { makeCase, makeLargeRun, makeOomRun, makeRun, makeRunQuoting, OOM } from './records.js';
import { anyText, SEEDED, UNPRINTABLE } from './texts.js';

it('draws the default matrix within 80 columns', () => {
  expect(renderTerminal(makeOomRun(), { color: false, columns: 80 })).toContain(`
                     trim:  on                      off
                     reset: on          off         on          off
stream       access  pool:  fresh reuse fresh reuse fresh reuse fresh reuse
legacy       keep           ok    ok    ok    ok    ok    ok    ok    ok
legacy       revoke         OOM   ok    OOM   ok    OOM   ok    OOM   ok
`);
});

it.each([50, 60, 80, 120])('fits %i columns', (columns) => {
  const lines = renderTerminal(makeOomRun(), { color: false, columns }).split('\n');
  expect(lines.filter((line) => line.length > columns)).toEqual([]);
});

it('never wraps a command', () => {
  const folder = 'a folder with many spaces in its rather long name';
  expect(renderTerminal(makeOomRun({ folder }), { color: false, columns: 40 })).toContain(
    `pinprobe repro '${folder}'\n`,
  );
});

it('says the same with colour as without', () => {
  const [plain, coloured] = [false, true].map((color) => renderTerminal(makeOomRun(), { color, columns: 80 }));
  expect(coloured).toContain('\x1b[1;31mOOM');
  expect(stripVTControlCharacters(coloured ?? '')).toBe(plain);
});

it('shows failed tries out of all in a cell', () => {
  const tries = (['passed', 'oom', 'passed'] as const).map((outcome) => ({ outcome, api: null, status: null }));
  expect(renderTerminal(makeRun([makeCase('a', { ...OOM, tries }), makeCase('b')]), { color: false })).toMatch(
    /^a +OOM 1\/3$/m,
  );
});

it('keeps 4,800 cases to a screen', () => {
  const text = renderTerminal(makeLargeRun(), { color: false, columns: 120 });
  expect(text.split('\n').length).toBeLessThan(50);
  expect(text).toContain('4,800 cases: 1,600 failed, 3,200 passed');
});

it('lets no control character or workflow command through', () => {
  const property = fc.property(anyText, (text) => {
    const output = renderTerminal(makeRunQuoting(text), { color: false, columns: 40 });
    expect(output).not.toMatch(UNPRINTABLE);
    expect(output).not.toMatch(/^\s*::|##\[/m);
  });
  fc.assert(property, SEEDED);
});
