import fc from 'fast-check';
import { expect, it } from 'vitest';
import { plotTrend } from '../../reports/html/plot.js';
import { renderHtml } from '../../reports/index.js';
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
