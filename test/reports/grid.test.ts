import fc from 'fast-check';
import { expect, it } from 'vitest';
import { layOutGrids } from '../../reports/grid/layout.js';
import { shortenGrids } from '../../reports/grid/view.js';
import { CRASH, DEFAULT_FACTORS, makeCase, makeMatrix, OOM } from './records.js';

it('lays the default matrix out as 6 rows of 8', () => {
  const grids = layOutGrids(makeMatrix(), 8);
  expect(grids).toMatchObject([
    { caption: '', rowNames: ['stream', 'access'], columnNames: ['trim', 'reset', 'pool'] },
  ]);
  expect(grids[0]?.rows.map(({ cells }) => cells.length)).toEqual([8, 8, 8, 8, 8, 8]);
});

it('repeats that grid for each value of another factor', () => {
  expect(layOutGrids(makeMatrix({ ...DEFAULT_FACTORS, allocator: ['host-pool', 'numa-pool'] }), 8)).toMatchObject([
    { rowNames: ['allocator', 'stream', 'access'], columnNames: ['trim', 'reset', 'pool'] },
  ]);
});

it('lists a sparse matrix, which a table would show as holes', () => {
  const sparse = makeMatrix().filter((_, index) => index % 7 === 0);
  expect(layOutGrids(sparse, 8)).toMatchObject([{ rowNames: Object.keys(DEFAULT_FACTORS), columnNames: [] }]);
});

it('names a plan that has no factors', () => {
  expect(layOutGrids([makeCase('my-plan')], 8)).toMatchObject([
    { rowNames: ['case'], rows: [{ labels: ['my-plan'] }] },
  ]);
});

it('gives cases without a pool a table of their own', () => {
  const pools = makeMatrix({ allocator: ['host-pool'], ...DEFAULT_FACTORS });
  const others = makeMatrix({ allocator: ['host-alloc'], stream: DEFAULT_FACTORS.stream });
  expect(layOutGrids([...pools, ...others], 8)).toMatchObject([
    { caption: 'allocator=host-pool', rowNames: ['stream', 'access'] },
    { caption: 'allocator=host-alloc', rowNames: ['stream'] },
  ]);
});

it('puts every case in exactly one cell, under headings that are true of it', () => {
  const value = fc.constantFrom('a', 'b', 'c');
  const anyCase = fc.record({
    device: fc.nat(1),
    factors: fc.record({ w: value, x: value, y: value, z: value }, { requiredKeys: ['w'] }),
  });
  const anyCases = fc.oneof(
    fc.array(anyCase, { maxLength: 30 }),
    fc.uniqueArray(anyCase, { selector: (one) => JSON.stringify(one), minLength: 40, maxLength: 150 }),
    fc.shuffledSubarray(
      makeMatrix().map(({ device, factors }) => ({ device, factors })),
      { minLength: 36 },
    ),
  );
  const property = fc.property(anyCases, fc.integer({ min: 1, max: 16 }), (changes, maxColumns) => {
    const cases = changes.map((change, index) => makeCase(`c${index}`, change));
    const placed: string[] = [];
    for (const { rows, columns, rowNames, columnNames } of layOutGrids(cases, maxColumns)) {
      expect(columns.length).toBeLessThanOrEqual(maxColumns);
      for (const { labels, cells } of rows) {
        for (const [column, cell] of cells.entries()) {
          if (!cell) continue;
          placed.push(cell.id);
          const truth: Record<string, string> = { ...cell.factors, device: String(cell.device), case: cell.id };
          expect([...labels, ...(columns[column] ?? [])]).toEqual(
            [...rowNames, ...columnNames].map((name) => truth[name] ?? 'n/a'),
          );
        }
      }
    }
    expect(placed.sort()).toEqual(cases.map(({ id }) => id).sort());
  });
  fc.assert(property, { seed: 7, numRuns: 100 });
});

it('keeps the failures when it must drop rows, each kind first, and counts what it drops', () => {
  const size = Array.from({ length: 20 }, (_, index) => `s${index}`);
  const cases = makeMatrix({ size }, (_, index) => (index === 19 ? CRASH : index >= 10 && OOM));
  const { grids, omitted } = shortenGrids(layOutGrids(cases, 8), 3);
  expect(grids[0]?.rows.map(({ labels }) => labels[0])).toEqual(['s10', 's11', 's19']);
  expect(omitted).toContain('17 cases: 7 failed, 10 passed');
});

it('names a lone program beside the matrix', () => {
  const program = { ...makeMatrix()[0], id: 'exec-unit', kind: 'exec', factors: {} };
  const [grid] = layOutGrids([...makeMatrix().slice(0, 2), program], 8);
  expect(grid?.rows.at(-1)?.labels).toContain('exec-unit');
});
