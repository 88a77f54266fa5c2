import fc from 'fast-check';
import { expect, it } from 'vitest';
import { plotTrend } from '../../reports/html/plot.js';
import { renderHtml } from '../../reports/index.js';
import { makePinningRun } from './ledgers.js';
import { makeOomRun, makeRunQuoting } from './records.js';
import { anyText, SEEDED, UNPRINTABLE } from './texts.js';

it('links every cell to a case that has its last calls', () => {
  const html = renderHtml(makeOomRun());
  const targets = [...html.matchAll(/class="mark \w+" href="#([^"]+)"/g)].map(([, id]) => id);
  const cases = [...html.matchAll(/<details id="([^"]+)".*?<\/details>/gs)].filter(([body]) =>
    body.includes('Last calls'),
  );
  expect(targets).toHaveLength(48);
  expect(cases.map(([, id]) => id).sort()).toEqual(targets.sort());
});

it("lets no one's text become a tag", () => {
  const render = (text: string) => renderHtml(makeRunQuoting(`a${text}`));
  const tagsOf = (html: string) => html.match(/<(?!\/?d[td]>)\/?\w+|"/g);
  const expected = tagsOf(render(''));
  const property = fc.property(anyText, (text) => {
    expect(render(text)).not.toMatch(UNPRINTABLE);
    expect(tagsOf(render(text))).toEqual(expected);
  });
  fc.assert(property, SEEDED);
});

it('plots growth as a rise and noise as flat, and never an unavailable reading as 0', () => {
  const html = plotTrend({
    cycle: [0, 1, 2, 3],
    addressSpace: [100, 200, null, 400],
    resident: [1e9, 1e9 + 4096, 1e9, 1e9],
    descriptors: [null, null, null, null],
  });
  expect([...html.matchAll(/class="line" d="([^"]+)"/g)].map(([, path]) => path)).toEqual([
    'M72 86h0L152 61M312 10h0',
    'M72 48h0L152 48L232 48L312 48',
  ]);
  expect(html).toContain('<b>Descriptors or handles</b> unavailable');
});

it('stacks pinned memory by line, with the peak and the tests where they happened', () => {
  const html = renderHtml(
    makePinningRun([
      ['a.py:1 f', 20],
      ['a.py:2 g', 50],
      ['a.py:1 f', 30],
    ]),
  );
  const tops = [...html.matchAll(/<polygon [^>]*points="([^"]+)"><title>(.*?)</g)].map(([, points, place]) => {
    const levels = points.split(' ').map((point) => 100 - Number(point.split(',')[1]));
    return [place, levels[2], levels[4], levels[6]];
  });
  expect(tops).toEqual([
    ['a.py:1 in f', 20, 20, 50],
    ['a.py:2 in g', 20, 70, 100],
  ]);
  expect(html.match(/(?<=<span style="left:)[\d.]+/g)).toEqual(['3.7', '50', '96.3']);
  expect(html).toContain('style="right:3.7%">peak<');
});

it("lets no holder's or test's name become a tag", () => {
  const tagsOf = (text: string) => renderHtml(makePinningRun([[`a${text}:1 f${text}`, 8]])).match(/<\/?\w+|"/g);
  const expected = tagsOf('');
  fc.assert(
    fc.property(anyText, (text) => void expect(tagsOf(text)).toEqual(expected)),
    SEEDED,
  );
});
