// --max-leak with real Python, pytest and xdist, on the simulator. test/gpu/gates.ts has the real frameworks.
import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { quietly } from '../../../harness/shared/errors.js';
import { parseJunit } from '../../../harness/shared/junit/read.js';
import { listLeakNotes } from '../../../reports/index.js';
import { scratch } from '../../support/cli.js';
import { buildStandin, STANDIN_SOURCES } from '../../support/pytorch.js';
import { runOwn } from '../../support/tracer.js';

const MIB = 2 ** 20;
const PYTHON = process.env.PYTEST_PYTHON ?? resolve('.cache/pytest/bin/python');
const PRELUDE = readFileSync('test/fixtures/pytest/prelude.py', 'utf8');
/** A buffer that the search for keepers can find, and that is freed with its last reference. */
const BUFFER = `
import subprocess, sys, weakref
KEPT = []
def allocate(size):
    pointer = ctypes.c_void_p()
    check(driver.cuMemHostAlloc(ctypes.byref(pointer), ctypes.c_size_t(size), 0))
    buffer = (ctypes.c_char * size).from_address(pointer.value)
    weakref.finalize(buffer, driver.cuMemFreeHost, pointer).atexit = False
    return buffer
`;
const HELPERS = 'from helpers import *\n';

async function runIn(files, words, env = {}) {
  const cwd = scratch();
  for (const [name, source] of Object.entries({ 'helpers.py': PRELUDE + BUFFER, ...files }))
    writeFileSync(join(cwd, name), source);
  const ran = await runOwn(words, { cwd, env });
  const leaks = ran.first?.program.pinned?.leaks ?? [];
  return { ...ran, leaks, names: namesOf(leaks.map(({ test }) => test)) };
}
const namesOf = (tests) => tests.map((name) => name.split('::').at(-1)).sort();
const pytest = (flags, args) => ['pytest', '--simulate', '--python', PYTHON, ...flags, '--', ...args];
const gate = (source, flags = [], args = [], files = {}) =>
  runIn({ 'test_a.py': source, ...files }, pytest(['--max-leak', '0', ...flags], args));

describe("behind PyTorch's cache", () => {
  const SUITE = PRELUDE + readFileSync('test/fixtures/pytest/leaks.py', 'utf8');
  const LEAKING = ['forgotten (fixture)', ...SUITE.match(/(?<=def )test_leaks\w+/g)].sort();
  async function gateSuite(flags, args) {
    const env = { STANDIN: await buildStandin(), STANDIN_SCRIPT: join(STANDIN_SOURCES, 'standin.py') };
    return runIn({ 'test_a.py': SUITE }, pytest(['--max-leak', '1MiB', ...flags], args), env);
  }

  test.each([[[]], [['-n', '2', '--dist', 'loadscope']]])('exactly the leaks fail with %j', async (args) => {
    const { exitCode, first, names, out, stderr } = await gateSuite([], args);
    expect([exitCode, first.outcome, names]).toEqual([1, 'error', LEAKING]);
    const failed = parseJunit(readFileSync(join(out, 'junit.xml'), 'utf8'), 'junit.xml').cases.filter(
      ({ outcome, name }) => outcome === 'failed' && name !== 'pytest',
    );
    expect(namesOf(failed.map(({ name }) => name))).toEqual([...LEAKING, 'test_fails'].sort());
    expect(failed.find(({ name }) => name.endsWith('a_pool')).body).toMatch(
      /left 1 pool behind: 1 pool at test_a.py:\d+ in create_pool/,
    );
    expect(stderr).toMatch(/Leak: +test_a.py::test_leaks_a_cached_block left 16 MiB pinned, from test_a.py:\d+/);
  });

  test('a leak alone is a mismatch, --allow-leak excuses it, and an idle pattern is reported', async () => {
    const select = ['-k', 'cached or only_pins'];
    expect((await gateSuite([], select)).first.outcome).toBe('mismatch');
    const { exitCode, warnings } = await gateSuite(['--allow-leak', '*cached*', '--allow-leak', '*gone'], select);
    expect([exitCode, warnings]).toEqual([0, "--allow-leak '*gone' matches no test and no leak."]);
  });

  test("the last failed test's variables are no leak", async () => {
    expect((await gateSuite([], ['-k', 'test_fails'])).names).toEqual([]);
  });
});

test('between tests no cache is emptied and no garbage collected, and a cache that cannot be seen is emptied at the end', async () => {
  const { exitCode, stdout } = await gate(
    `${HELPERS}import gc, types
sys.modules["torch"] = types.SimpleNamespace(_C=types.SimpleNamespace(_host_emptyCache=lambda: print("emptied")))
def test_a():
    gc.disable()
    cycle = [allocate(4096)]
    cycle.append(cycle)
    KEPT.append(weakref.ref(cycle[0]))
def test_b():
    assert KEPT[0]() is not None and gc.get_freeze_count() < 1000
    print("last test")`,
    [],
    ['-s'],
  );
  expect([exitCode, stdout.match(/emptied|last test/g)]).toEqual([0, ['last test', 'emptied']]);
});

test.each([
  ['the newest pytest', PYTHON],
  ['pytest 7.0 and pluggy 1.0', resolve('.cache/old-pytest/bin/python')],
])('with %s, leaks and failures get their tests, and no traceback shows the plugin', async (_, python) => {
  const files = {
    'broken.py': 'import pytest\n@pytest.fixture(scope="module")\ndef broken(): raise ValueError("no data")',
    'test_a.py': `${HELPERS}from broken import broken
def test_cannot_start(broken): pass
def test_runs_out(): pin(1 << 50)
def test_leaks(): pin(64)`,
  };
  const words = ['pytest', '--simulate', '--python', python, '--max-leak', '0'];
  const { first, names, stdout } = await runIn(files, words);
  expect([first.outcome, first.program.test.name, names]).toEqual(['oom', 'test_a.py::test_runs_out', ['test_leaks']]);
  expect(first.facts.tests.listed[0]).toMatchObject({ phase: 'setup', message: 'ValueError: no data' });
  expect(stdout).toContain('broken.py:3: ValueError');
  expect(stdout).not.toMatch(/leaks\.py|wrappers\.py/);
});

test("what setUpClass and setup_module leave is named by the user's file", async () => {
  const { leaks } = await gate(`${HELPERS}import unittest
def setup_module(): pin(1 << 20)
class Frames(unittest.TestCase):
    @classmethod
    def setUpClass(cls): pin(2 << 20)
    def test_a(self): pass`);
  expect(leaks.map(({ test }) => test).sort()).toEqual([
    expect.stringMatching(/^test_a.py::Frames::.*setUpClass/),
    expect.stringMatching(/^test_a.py::.*setup_module/),
  ]);
});

test('a buffer that outlives its test and ends with the context is a leak', async () => {
  const { exitCode, names, stderr } = await gate(`${HELPERS}
@pytest.fixture(scope="session", autouse=True)
def owns_context():
    pin(64)
    yield
    driver.cuDevicePrimaryCtxRelease_v2(0)
def test_leaks_before_a_reset(): pin(128)
def test_keeps_for_later(): KEPT.append(allocate(256))
def test_resets(owns_context):
    pin(512)
    driver.cuDevicePrimaryCtxReset_v2(0)
def test_frees_too_late(): KEPT.clear()
def test_leaks_last(): pin(1024)`);
  expect([exitCode, names]).toEqual([1, ['owns_context (fixture)', 'test_leaks_before_a_reset', 'test_leaks_last']]);
  expect(stderr.replace(/\s+/g, ' ')).toContain('not freed before its context ended');
});

test.each([[[]], [['-n', '2']]])("a child that is left running is its test's leak, with %j", async (args) => {
  const { exitCode, leaks, first } = await gate(
    `import multiprocessing, subprocess, sys
def start():
    child = subprocess.Popen([sys.executable, "child.py"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    child.stdout.readline()
    return child
def serve(ready):
    import helpers, time
    helpers.pin(4096)
    ready.set()
    time.sleep(30)
def test_leaves_a_child(): start()
def test_leaves_a_daemon():
    ready = multiprocessing.Event()
    multiprocessing.Process(target=serve, args=(ready,), daemon=True).start()
    ready.wait()
def test_waits(): subprocess.run([sys.executable, "-c", "import helpers; helpers.pin(1)"], check=True)
def test_kills_its_child():
    child = start()
    child.kill()
    child.wait()`,
    [],
    args,
    { 'child.py': `${HELPERS}pin(8192)\nprint(flush=True)\ntime.sleep(30)` },
  );
  onTestFinished(() => {
    for (const { processId } of first.facts.leftRunning ?? []) quietly(() => process.kill(processId));
  });
  expect([exitCode, leaks]).toMatchObject([
    1,
    [
      { test: 'test_a.py::test_leaves_a_child', bytes: 8192, runningIn: expect.stringContaining('child.py') },
      { test: 'test_a.py::test_leaves_a_daemon', bytes: 4096 },
    ],
  ]);
});

test('a child that frees its buffer once pytest has gone was still left running with it', async () => {
  const child = `${HELPERS}import os
parent, kept = os.getppid(), allocate(8192)
print(flush=True)
while os.getppid() == parent: time.sleep(0.01)
del kept`;
  const source = `${HELPERS}def test_a(): subprocess.Popen([sys.executable, "child.py"], stdout=-1).stdout.readline()`;
  expect((await gate(source, [], [], { 'child.py': child })).leaks).toMatchObject([{ bytes: 8192 }]);
});

test("a leak through a helper in another file names the helper's caller", async () => {
  const { stderr } = await gate(`${HELPERS}def test_a(): pin(64)`);
  expect(stderr.replace(/\s+/g, ' ')).toMatch(/from helpers\.py:\d+ in \w+ \(called from test_a\.py:2\)/);
});

test('what an import pins is listed and is no leak, also inside a test', async () => {
  const files = { 'lazy.py': `${HELPERS}pin(${MIB})` };
  const { exitCode, warnings } = await gate(`${HELPERS}pin(${MIB})\ndef test_a(): import lazy`, [], [], files);
  expect([exitCode, warnings]).toEqual([0, expect.stringMatching(/^Imports .* kept 2 MiB pinned, from .* no leak\.$/)]);
});

describe('a test that was not measured', () => {
  test.each([
    [
      '--forked',
      'def test_a(): import helpers; helpers.pin(1)',
      ['--forked'],
      'test_a.py::test_a: a test that runs in a forked',
    ],
    [
      'cuInit with no variables',
      `import os; from unittest.mock import patch
def test_a():
    with patch.dict(os.environ, {"PINPROBE_DRIVER": os.environ["PINPROBE_DRIVER"]}, clear=True): import helpers`,
      [],
      'used the CUDA driver untraced',
    ],
  ])('exits 2 with %s', async (_, source, args, problem) => {
    const { exitCode, record } = await gate(source, [], args);
    expect([exitCode, record.problem]).toEqual([2, expect.stringContaining(problem)]);
  });

  test('a child that only loads the library is no reason to fail', async () => {
    const { exitCode } = await gate(`${HELPERS}def test_a():
    source = f"import ctypes, time; ctypes.CDLL({os.environ['PINPROBE_DRIVER']!r}); time.sleep(0.2)"
    subprocess.run([sys.executable, "-c", source], env={}, check=True)`);
    expect(exitCode).toBe(0);
  });
});

describe('a deliberate singleton', () => {
  const files = {
    'mylib.py': `${HELPERS}_SCRATCH = {}\ndef scratch():\n    if not _SCRATCH: _SCRATCH[0] = allocate(4096)`,
  };
  const SOURCE = `${HELPERS}import mylib
@pytest.mark.parametrize("index", range(4))
def test_uses(index): mylib.scratch()
def test_leaks(): KEPT.append(allocate(64))`;

  test('is named with its keeper', async () => {
    const { record } = await gate(SOURCE, [], [], files);
    expect(listLeakNotes(record)[0].body).toMatch(
      /test_uses\[0\] left 4 KiB pinned, .* kept by _SCRATCH\[.*\] in mylib.py/,
    );
  });

  test.each([
    ['mylib.py:4', ['-n', '2']],
    ['mylib.py', []],
    ['scratch', []],
    ['_SCRATCH', []],
  ])('is excused by %s with %j, and nothing else is', async (pattern, args) => {
    const { names, warnings } = await gate(SOURCE, ['--allow-leak', pattern], args, files);
    expect([names, warnings]).toEqual([['test_leaks'], '']);
  });
});

test('5,001 tests that each keep 64 bytes are all judged', async () => {
  const source = `${HELPERS}@pytest.mark.parametrize("index", range(5001))\ndef test_a(index): KEPT.append(allocate(64))`;
  const flags = ['--max-leak', '0', '--allow-leak', 'KEPT'];
  const { exitCode, first } = await runIn({ 'test_a.py': source }, pytest(flags, ['-q']));
  expect([exitCode, first.facts.ledger.pinned.leftovers.owners.length]).toEqual([0, 5001]);
}, 120_000);

describe('Python under exec', () => {
  const exec = (source, flags = []) =>
    runIn({ 'main.py': HELPERS + source }, [
      'exec',
      '--simulate',
      '--max-leak',
      '0',
      ...flags,
      '--',
      PYTHON,
      'main.py',
    ]);

  test('is judged when its main module ends, where garbage is no leak', async () => {
    const { exitCode, leaks } = await exec(`import gc
gc.disable()
def main():
    local, cycle = allocate(64), [allocate(128)]
    cycle.append(cycle)
    KEPT.append(allocate(256))
main()`);
    expect([exitCode, leaks]).toMatchObject([1, [{ test: 'python main.py', bytes: 256, keepers: [{ bytes: 256 }] }]]);
  });

  test('cannot pass with --no-inspect, which does not see that end', async () => {
    const { exitCode, record } = await exec('allocate(64)', ['--no-inspect']);
    expect([exitCode, record.problem]).toEqual([2, expect.stringContaining('Drop --no-inspect')]);
  });
});
