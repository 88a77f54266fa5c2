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

/** Lowest first. A part imports only from the layers before its own. */
const LAYERS = [
  ['errors'],
  ['text', 'package', 'scratch'],
  ['record', 'files'],
  ['plan', 'matrix', 'junit', 'mask'],
  ['journal', 'scan', 'diagnosis'],
  ['compare', 'folder', 'toolchain', 'supervisor', 'trace', 'shrink'],
  ['probe', 'program'],
  ['machine'],
  ['options', 'repro'],
  ['run'],
  ['reports'],
  ['commands'],
  ['cli'],
  ['index'],
  ['workflows'],
];

const partOf = (path) => /^(?:harness\/)?(\w+)/.exec(path)[1];
const layerOf = (path) => LAYERS.findIndex((parts) => parts.includes(partOf(path)));
const OWN_IMPORTS = ['harness', 'reports', 'workflows'].flatMap(importsIn).filter(({ to }) => to.endsWith('.js'));

test('every part has a layer, and imports only from those below it', () => {
  const isWrong = ({ from, to }) => partOf(from) !== partOf(to) && (layerOf(to) < 0 || layerOf(to) >= layerOf(from));
  expect(OWN_IMPORTS.filter(isWrong)).toEqual([]);
});

test('docs/architecture.md lists the same layers', () => {
  const rows = [...readFileSync('docs/architecture.md', 'utf8').matchAll(/^\| (\d+) +\| (.*?) \|/gm)];
  const listed = rows.flatMap(([, layer, names]) =>
    [...names.matchAll(/`([^`]+)`/g)].map(([, name]) => `${layer} ${partOf(name)}`),
  );
  expect(listed.sort()).toEqual(LAYERS.flatMap((parts, index) => parts.map((part) => `${index + 1} ${part}`)).sort());
});

test('no file imports itself by way of others', () => {
  let edges = OWN_IMPORTS.map(({ from, to }) => [from, to.replace(/js$/, 'ts')]);
  for (let before = 0; before !== edges.length; ) {
    before = edges.length;
    const [importers, imported] = [0, 1].map((end) => new Set(edges.map((edge) => edge[end])));
    edges = edges.filter(([from, to]) => imported.has(from) && importers.has(to));
  }
  expect(edges).toEqual([]);
});

test('reports import only the record, text and the types of a comparison', () => {
  const allowed = ({ to }) => ['reports', 'record', 'text', 'compare'].includes(partOf(to));
  expect(OWN_IMPORTS.filter((each) => partOf(each.from) === 'reports' && !allowed(each))).toEqual([]);
});

test.each(['reports', 'harness/diagnosis', 'harness/compare', 'harness/record', 'harness/text'])(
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
  // What is in no-toolkit and demo is compiled alone, as a user's program is.
  expect(
    includes.filter(
      ({ path, name, system }) => system && name.endsWith('.h') && !/\/(?:linux|windows|no-toolkit|demo)\//.test(path),
    ),
  ).toEqual([]);
});
