// The import rules of docs/architecture.md.
import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import { expect, test } from 'vitest';

function sourcesIn(folder, ending) {
  const paths = readdirSync(folder, { recursive: true }).map((name) => `${folder}/${name.replaceAll('\\', '/')}`);
  const sources = paths.filter((path) => ending.test(path) && !path.includes('/dist/'));
  expect(sources.length).toBeGreaterThan(0);
  return sources.map((path) => ({ path, text: readFileSync(path, 'utf8') }));
}

function importsIn(folder) {
  return sourcesIn(folder, /\.ts$/).flatMap(({ path, text }) =>
    [...text.matchAll(/^(?:import|export)( type)?\s[^;']*from '([^']+)'|\bimport\('([^']+)'\)/gm)].map(
      ([, typeOnly, fixed, dynamic]) => {
        const name = fixed ?? dynamic;
        return {
          from: path,
          to: name.startsWith('.') ? posix.join(posix.dirname(path), name) : name,
          typeOnly: Boolean(typeOnly),
        };
      },
    ),
  );
}

const OUTSIDE_WORLD = /^(?:node:(?:fs|os|child_process|process)|execa)/;

/** `repro/` is the body of one command, which writes a report of its own. */
const COMMAND_LAYER = /^harness\/(?:cli\/|commands\/|repro\/|index\.[jt]s)/;

test('the harness imports reports from its command layer only, and never the action', () => {
  const outward = importsIn('harness').filter(({ to }) => /^(?:reports|workflows|test|bench)\//.test(to));
  expect(outward.length).toBeGreaterThan(0);
  expect(outward.filter(({ from, to }) => !to.startsWith('reports/') || !COMMAND_LAYER.test(from))).toEqual([]);
});

test('nothing below the command layer imports it', () => {
  expect(importsIn('harness').filter(({ from, to }) => COMMAND_LAYER.test(to) && !COMMAND_LAYER.test(from))).toEqual(
    [],
  );
});

test("reports import only the run record's types and its vocabulary", () => {
  const allowed = ({ to, typeOnly }) =>
    to === 'harness/record/vocabulary.js' || (typeOnly && to.startsWith('harness/record/'));
  expect(importsIn('reports').filter((each) => /^(?:harness|workflows)\//.test(each.to) && !allowed(each))).toEqual([]);
});

test.each(['reports', 'harness/diagnosis', 'harness/compare', 'harness/record'])(
  '%s reads no file and starts no process',
  (folder) => {
    expect(importsIn(folder).filter(({ to }) => OUTSIDE_WORLD.test(to))).toEqual([]);
  },
);

test('diagnosis cannot see the simulator or its faults', () => {
  expect(
    sourcesIn('harness/diagnosis', /\.ts$/)
      .filter(({ text }) => /\.simulated?\b|PINPROBE_SIM/.test(text))
      .map(({ path }) => path),
  ).toEqual([]);
});

test("the action imports only the harness's public entry", () => {
  expect(
    importsIn('workflows').filter(({ to }) => /^(?:harness|reports)\//.test(to) && to !== 'harness/index.js'),
  ).toEqual([]);
});

test('the C++ includes nothing outside probe-cpp, and OS headers only behind the seam', () => {
  const includes = sourcesIn('probe-cpp', /\.(?:cpp|h)$/).flatMap(({ path, text }) =>
    [...text.matchAll(/^#include ([<"])([^>"]+)/gm)].map(([, quote, name]) => ({ path, name, system: quote === '<' })),
  );
  expect(
    includes.filter(
      ({ path, name, system }) => !system && !posix.join(posix.dirname(path), name).startsWith('probe-cpp/'),
    ),
  ).toEqual([]);
  expect(
    includes.filter(
      ({ path, name, system }) => system && name.endsWith('.h') && !/\/(?:linux|windows|no-toolkit)\//.test(path),
    ),
  ).toEqual([]);
});
