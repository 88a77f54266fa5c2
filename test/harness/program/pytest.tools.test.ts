// Real pytest and xdist, from .ci/tools/pytest.sh or the Python that PYTEST_PYTHON names, and a real wheel.
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { pinprobe, readRecord, scratch, waitFor } from '../../support/cli.js';
import { buildSimulated, judgeAfresh, runOwn } from '../../support/tracer.js';

const PYTHON = process.env.PYTEST_PYTHON ?? resolve('.cache/pytest/bin/python');
const PRELUDE = readFileSync('test/fixtures/pytest/prelude.py', 'utf8');
let env = {};
beforeAll(async () => {
  ({ env } = await buildSimulated());
});

function writeTree(root, files) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), text);
  }
  return root;
}

function pytest(source, flags = [], args = [], more = {}) {
  const cwd = writeTree(scratch(), typeof source === 'string' ? { 'test_a.py': `${PRELUDE}\n${source}` } : source);
  return runOwn(['pytest', '--python', PYTHON, ...flags, '--', ...args], { cwd, env: { ...env, ...more } });
}

describe('the first OOM', () => {
  const LEAK = `
@pytest.fixture
def hoard():
    pools = []
    yield pools
    for pool in pools: driver.cuMemPoolDestroy(pool)
    raise ValueError("teardown failed too")
@pytest.fixture
def exhaust(hoard):
    while True: hoard.append(create_pool())
def test_expects_one():
    with pytest.raises(RuntimeError): pin(1 << 50)
@pytest.mark.xfail
def test_known(): pin(1 << 51)
def test_unrelated(): assert [] == [1]
def test_first(exhaust): pass
def test_second(): pin(1 << 52)
def test_third(): pin(1 << 52)
`;

  test.each([[[]], [['--tb=no']], [['-n', '1']]])(
    'is that of the failed fixture, before its teardown, with %j',
    async (args) => {
      const { exitCode, record, first, warnings, stderr, out } = await pytest(LEAK, [], args);
      expect(await judgeAfresh(out)).toEqual(record);
      expect([exitCode, record.firstOom]).toEqual([
        1,
        { case: 'pytest', api: 'cuMemPoolCreate', cause: 'address-space' },
      ]);
      expect(first.evidence.failure.liveUncappedPools).toBeGreaterThan(500);
      expect(first.program).toMatchObject({
        test: { name: 'test_a.py::test_first', phase: 'setup' },
        oom: { source: 'trace', cascade: 2 },
        tests: { passed: 1, failed: 4, skipped: 1 },
      });
      expect(first.program.tests.listed.find(({ oom }) => oom).message).toContain('OUT_OF_MEMORY');
      expect(warnings).toMatch(/2 earlier OOMs.*test_expects_one \(call\)/);
      expect(stderr).toContain('First OOM: cuMemPoolCreate, in test_a.py::test_first (setup)');
    },
  );

  test('has counters from before the teardown without a trace too', async () => {
    const { first } = await pytest(LEAK, ['--no-trace'], ['-k', 'first']);
    expect(first.evidence.failure.addressSpaceUsed).toBeGreaterThan(100 * 2 ** 40);
    expect(first).toMatchObject({
      boundary: { api: 'cuMemPoolCreate' },
      explanation: { cause: 'address-space', certainty: 'likely' },
    });
  });

  test('has its test with no compiler', async () => {
    const { first } = await pytest(LEAK, [], [], { CXX: 'no-such-compiler' });
    expect(first.program).toMatchObject({ test: { name: 'test_a.py::test_first' }, oom: { cascade: 2 } });
  });

  test.each([
    ['pin(1 << 50)', 'oom', { name: 'test_a.py', phase: 'collect' }],
    ['def test_a(): assert try_pin(1 << 50) == 0', 'error', { phase: 'call' }],
    ['def test_a():\n try_pin(1 << 50)\n assert "a" == "b"', 'error', { phase: 'call' }],
    ['def test_a(): pin(1 << 50)\ndef test_b(): ctypes.string_at(0)', 'oom', { name: 'test_a.py::test_a' }],
    ['def test_a(): try_pin(1 << 50)\ndef test_b(): ctypes.string_at(0)', 'crashed', { name: 'test_a.py::test_b' }],
  ])('%j is %s', async (source, outcome, place) => {
    const { first } = await pytest(source);
    expect(first).toMatchObject({ outcome, program: { test: place } });
    if (outcome === 'oom') expect(first.explanation.cause).toBe('oversized-request');
  });

  test('is known under `exec` too', async () => {
    const cwd = writeTree(scratch(), { 'test_a.py': `${PRELUDE}\n${LEAK}` });
    const { first } = await runOwn(['exec', '--', PYTHON, '-m', 'pytest'], { cwd, env });
    expect(first).toMatchObject({
      explanation: { cause: 'address-space' },
      program: { test: { name: 'test_a.py::test_first' } },
    });
  });
});

describe('the running test', () => {
  const during = (phase, action) => `
@pytest.fixture
def thing():
    ${phase === 'setup' ? action : 'pass'}
    yield
    ${phase === 'teardown' ? action : 'pass'}
def test_before(): pass
def test_it(thing): ${phase === 'call' ? action : 'pass'}
`;

  test.each([
    ['setup', 'ctypes.string_at(0)', 'crashed', [], []],
    ['teardown', 'os._exit(0)', 'incomplete', [], []],
    ['call', 'os.kill(os.getpid(), 9)', 'killed', [], []],
    ['call', 'ctypes.string_at(0)', 'crashed', [], ['-n', '2']],
    ['teardown', 'time.sleep(100)', 'timeout', ['--timeout', '8s'], []],
    ['call', 'driver.cuMemFree_v2(None)', 'hung', ['--stall-timeout', '1s'], []],
  ])('is known in %s through %s, as %s %j %j', async (phase, action, outcome, flags, args) => {
    const { exitCode, first } = await pytest(during(phase, action), flags, args, { PINPROBE_SIM: 'hang:cuMemFree' });
    expect([exitCode, first]).toMatchObject([1, { outcome, program: { test: { name: 'test_a.py::test_it', phase } } }]);
  });

  test.each([
    ['a short name', 10],
    ['a very long name', 5000],
  ])('is known with %s, and so is every pass before a kill', async (_, length) => {
    const { first } = await pytest(`
@pytest.fixture
def slow(): time.sleep(0.05)
def test_first(slow): pass
@pytest.mark.parametrize("index", range(700))
def test_many(index): pass
@pytest.mark.parametrize("text", ["x" * ${length}])
def test_it(text): os.kill(os.getpid(), 9)`);
    const { tests, pytest: session } = first.facts;
    expect(session.running).toMatchObject([{ name: `test_a.py::test_it[${'x'.repeat(length)}]`, phase: 'call' }]);
    expect(tests.passed).toBe(701);
    expect(tests.listed[0].durationMs).toBeGreaterThanOrEqual(50);
  });

  test('is none when the process dies between two tests', async () => {
    const { first } = await pytest({
      'test_a.py': 'def test_a(): pass\ndef test_b(): pass',
      'conftest.py': 'import os\ndef pytest_runtest_logfinish(): os.kill(os.getpid(), 9)',
    });
    expect(first).toMatchObject({ outcome: 'killed', facts: { pytest: { running: [] }, tests: { passed: 1 } } });
  });

  test('and an OOM before it are recovered after the harness is killed', async () => {
    const source = `${PRELUDE}\ndef test_a(): pin(1 << 50)\ndef test_b():\n open("ready", "w")\n time.sleep(100)`;
    const cwd = writeTree(scratch(), { 'test_a.py': source });
    const harness = pinprobe(['pytest', '--python', PYTHON, '--out', 'out'], { cwd, env });
    await waitFor(() => existsSync(join(cwd, 'ready')));
    harness.kill('SIGKILL');
    await harness;
    expect((await pinprobe(['report', 'out'], { cwd })).exitCode).toBe(1);
    const { firstOom, cases } = readRecord(join(cwd, 'out'));
    expect([firstOom.cause, cases[0].message]).toEqual(['oversized-request', expect.stringContaining('test_b (call)')]);
  });
});

test.each([
  ['', [], 'collected no test'],
  ['def test_a(): pytest.skip("no GPU")', [], 'no GPU'],
  ['pytest.importorskip("absent")', [], 'absent'],
  ['def test_a(): pass', ['--collect-only'], 'No test ran'],
  ['def test_a(): pass', ['--no-such-flag'], 'no-such-flag'],
  ['def test_a(): pass', ['test_b.py'], 'not found: test_b.py'],
])('%j with %j tests nothing, and exits 2', async (source, args, message) => {
  const { exitCode, first } = await pytest(source, [], args);
  expect([exitCode, first.message]).toEqual([2, expect.stringContaining(message)]);
});

test('a broken conftest.py is a failure', async () => {
  expect((await pytest({ 'conftest.py': 'import absent', 'test_a.py': 'def test_a(): pass' })).exitCode).toBe(1);
});

test('each selection has its own process, and an empty one keeps the run from passing', async () => {
  const alone = 'import sys\ndef test_alone():\n assert not hasattr(sys, "seen")\n sys.seen = True';
  const files = { 't/test_a.py': alone, 't/test b.py': alone };
  const apart = await pytest(files, ['--select', 't/test*.py']);
  expect([apart.exitCode, apart.record.cases.map(({ id }) => id).sort()]).toEqual([
    0,
    ['pytest-t-test-a', 'pytest-t-test-b'],
  ]);
  const typo = await pytest(files, ['--select', 't -k nothing', '--select', 't/test b.py::test_alone']);
  expect([typo.exitCode, typo.record.cases.map(({ outcome }) => outcome)]).toEqual([2, ['skipped', 'passed']]);
});

describe('a wheel beside a checkout that shadows it', () => {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'pinprobe-wheel-')));
  const checkout = join(root, 'checkout');
  const python = (venv) => join(root, venv, 'bin/python');
  const pip = (venv, ...args) =>
    execa(python(venv), ['-m', 'pip', ...args, '--no-build-isolation', '--no-index', '-q']);
  const run = (venv, flags, args) =>
    runOwn(['pytest', '--python', python(venv), ...flags, '--', ...args], {
      cwd: checkout,
      env: { PYTHONPATH: checkout },
    });
  const VERIFY = ['--verify-import', 'gadget'];

  beforeAll(async () => {
    const testSource = 'import gadget\ndef test_origin(): assert "site-packages" in gadget.__file__';
    writeTree(checkout, {
      'pyproject.toml':
        '[project]\nname = "gadget-dist"\nversion = "1.2.3"\n[tool.setuptools]\npackages = ["gadget", "space.part"]',
      'gadget/__init__.py': '',
      'space/part/__init__.py': '',
      'tests/test_a.py': testSource,
      // pytest puts the folder above a package of tests first on sys.path.
      'packaged/__init__.py': '',
      'packaged/test_b.py': 'def test_nothing(): pass',
    });
    for (const venv of ['wheel', 'editable'])
      await execa(PYTHON, ['-m', 'venv', '--system-site-packages', '--without-pip', join(root, venv)]);
    await execa(PYTHON, ['-m', 'venv', '--without-pip', join(root, 'bare')]);
    await pip('wheel', 'wheel', checkout, '-w', join(root, 'dist'));
    await pip('wheel', 'install', join(root, 'dist', readdirSync(join(root, 'dist'))[0]));
    await pip('editable', 'install', '-e', checkout);
  });
  afterAll(() => rmSync(root, { recursive: true }));

  test('plain pytest gets the checkout', async () => {
    expect((await execa(python('wheel'), ['-m', 'pytest', 'tests'], { cwd: checkout, reject: false })).exitCode).toBe(
      1,
    );
  });

  test.each([[[]], [['-n', '2']]])('pinprobe gets the wheel with %j, and records it', async (args) => {
    const { exitCode, first } = await run('wheel', [...VERIFY, 'space'], ['tests', ...args]);
    const found = {
      verified: true,
      distribution: 'gadget-dist',
      version: '1.2.3',
      origin: expect.stringContaining('site-packages'),
    };
    expect([exitCode, first.program.imports]).toMatchObject([0, [found, found]]);
  });

  test.each([[[]], [['-n', '2']]])("pytest's own shadowing fails with both paths, with %j", async (args) => {
    const { exitCode, first } = await run('wheel', VERIFY, ['packaged', ...args]);
    expect([exitCode, first.outcome, first.program.tests.passed]).toEqual([1, 'mismatch', 0]);
    expect(first.message).toContain(join(checkout, 'gadget/__init__.py'));
    expect(first.message).toContain('site-packages/gadget/__init__.py');
  });

  test('the advice for that works', async () => {
    expect((await run('wheel', VERIFY, ['packaged', '--import-mode=importlib'])).exitCode).toBe(0);
  });

  test.each([
    ['editable', VERIFY, 1, 'is an editable install'],
    ['wheel', ['--verify-import', 'absent'], 1, "No module named 'absent'"],
    ['bare', [], 2, 'cannot import pytest'],
    ['none', [], 2, 'Name Python with --python'],
  ])('the %s environment with %j exits %i', async (venv, flags, code, message) => {
    const { exitCode, first } = await run(venv, flags, ['tests']);
    expect([exitCode, first.message]).toEqual([code, expect.stringContaining(message)]);
  });
});

test('pytest.exit with code 0 does not pass for the tests that never ran', async () => {
  const source = "def test_1(): pass\ndef test_2(): pytest.exit('bye', returncode=0)\ndef test_3(): assert 0";
  const { exitCode, record, stderr } = await pytest(source);
  expect([exitCode, record.cases[0].outcome]).toEqual([1, 'incomplete']);
  expect(stderr).toContain('test_a.py::test_2 (call)');
});
