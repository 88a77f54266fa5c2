// What a program is given to run in, and what happens when that is taken away. Needs the Python of .ci/tools/pytest.sh.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import { pytest } from '../../../harness/index.js';
import { CLI, pinprobe, readRecord, scratch, waitFor } from '../../support/cli.js';
import { runOwn } from '../../support/tracer.js';

const PYTHON = process.env.PYTEST_PYTHON ?? resolve('.cache/pytest/bin/python');
const PRELUDE = readFileSync('test/fixtures/pytest/prelude.py', 'utf8');

function suiteOf(source) {
  const cwd = scratch();
  writeFileSync(join(cwd, 'test_a.py'), `${PRELUDE}\n${source}`);
  return { cwd, out: join(cwd, 'out'), python: PYTHON, simulate: true };
}

describe('a suite in another folder that needs PYTHONPATH and its own folder', () => {
  function makeProject() {
    const root = scratch();
    for (const folder of ['lib', 'project/tests']) mkdirSync(join(root, folder), { recursive: true });
    writeFileSync(join(root, 'lib/far.py'), '');
    writeFileSync(join(root, 'project/near.py'), '');
    writeFileSync(join(root, 'project/tests/test_a.py'), 'def test_a(): import far, near');
    return { cwd: root, env: { PYTHONPATH: join(root, 'lib') } };
  }
  const keys = { cwd: 'project', 'no-isolate': true, python: PYTHON };

  test('fails in isolation, with the variable named', async () => {
    const { exitCode, warnings } = await runOwn(['pytest', '--python', PYTHON, '--cwd', 'project'], makeProject());
    expect([exitCode, warnings]).toEqual([1, expect.stringMatching(/ignored PYTHONPATH\b.*--no-isolate/)]);
  });

  test('passes with the flags', async () => {
    const words = ['pytest', '--python', PYTHON, '--cwd', 'project', '--no-isolate'];
    expect((await runOwn(words, makeProject())).exitCode).toBe(0);
  });

  test.each([
    ['config keys', 'pytest', keys],
    ['program keys', 'run', { matrix: 'none', programs: [{ pytest: [], ...keys }] }],
  ])('passes with the %s', async (_, command, config) => {
    const { cwd, env } = makeProject();
    writeFileSync(join(cwd, 'c.json'), JSON.stringify(config));
    expect((await runOwn([command, '--config', join(cwd, 'c.json')], { cwd: scratch(), env })).exitCode).toBe(0);
  });

  test('passes with the library options', async () => {
    const { cwd, env } = makeProject();
    const options = { cwd: join(cwd, 'project'), env, noIsolate: true, python: PYTHON, out: scratch() };
    expect((await pytest([], options)).result).toBe('passed');
  });
});

test.each(['memory', 'off'])("with trace %s, the counters are not read from a test's own files", async (trace) => {
  const source = `
def test_a():
    os.closerange(3, 4096)
    with open("own.txt", "w") as file: file.write("1000-2000 r\\nMemTotal: 1 kB\\nVmSize: 1 kB\\n")
    files = [open("own.txt") for _ in range(40)]
    pin(1 << 50)`;
  const { cases } = await pytest(['-s', '-p', 'no:logging', '-p', 'no:faulthandler'], { ...suiteOf(source), trace });
  const { start, failure } = cases[0].evidence;
  expect(failure.ramTotal).toBe(start.ramTotal);
  expect(failure.mapCount).toBeGreaterThan(20);
  expect(failure.descriptors).toBeGreaterThan(40);
});

test('the running test is the one at --timeout, whatever a TERM handler makes of it', async () => {
  const source = `import signal, sys
signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
def test_a(): time.sleep(100)
def test_b(): pin(1 << 50)`;
  const { cases } = await pytest([], { ...suiteOf(source), timeout: '8s' });
  expect(cases[0].outputTail).toContain('2 failed');
  expect(cases[0]).toMatchObject({ outcome: 'timeout', program: { test: { name: 'test_a.py::test_a' } } });
});

test('pytest has the terminal, so --pdb works', async () => {
  const { cwd } = suiteOf('def test_a():\n x = 6\n assert not x');
  const words = [process.execPath, CLI, 'pytest', '--simulate', '--python', PYTHON, '--', '--pdb'];
  const keys = ['(Pdb)', 'p x * 707\n', '(Pdb)', 'c\n'];
  const ran = await execa(PYTHON, [resolve('test/fixtures/terminal.py'), ...keys, '--', ...words], {
    cwd,
    reject: false,
  });
  expect(ran).toMatchObject({ exitCode: 1, stdout: expect.stringMatching(/4242.*test_a.py::test_a/s) });
});

test('a secret in a traceback leaves the files while the session still runs', async () => {
  const { cwd, out } = suiteOf('def test_a(): assert os.environ["MY_TOKEN"] == ""\ndef test_b(): time.sleep(100)');
  const words = ['pytest', '--python', PYTHON, '--simulate', '--out', out];
  const harness = pinprobe(words, { cwd, env: { MY_TOKEN: 'correct-horse' } });
  const folder = join(out, 'cases/pytest');
  const readEvents = () =>
    readFileSync(
      join(
        folder,
        readdirSync(folder).find((name) => name.endsWith('.jsonl')),
      ),
      'utf8',
    );
  await waitFor(() => /assert '\*{13}'/.test(readEvents()));
  harness.kill('SIGKILL');
  await harness;
  expect(readEvents()).not.toContain('horse');
});

describe("a secret in a test's name", () => {
  const TOKEN = `ghp_${'a1B2'.repeat(9)}`;
  const SOURCE = `@pytest.mark.parametrize("secret", [os.environ["MY_TOKEN"], "ghp_" + "a1B2" * 9])
def test_download(secret): pass
def test_b():
 open("ready", "w")
 time.sleep(float(os.environ["WAIT"]))`;
  async function start(wait) {
    const { cwd, out } = suiteOf(SOURCE);
    const words = ['pytest', '--python', PYTHON, '--simulate', '--out', out];
    const harness = pinprobe(words, { cwd, env: { MY_TOKEN: 'correct-horse', WAIT: wait } });
    await waitFor(() => existsSync(join(cwd, 'ready')));
    const folder = join(out, 'cases/pytest');
    const hasSecret = () =>
      readdirSync(folder).some((name) => {
        const text = readFileSync(join(folder, name), 'latin1');
        return text.includes('horse') || text.includes(TOKEN.slice(-12));
      });
    return { harness, out, hasSecret };
  }

  test('is in no file after a run', async () => {
    const { harness, hasSecret } = await start('0');
    expect([(await harness).exitCode, hasSecret()]).toEqual([0, false]);
  });

  test('leaves the files while the session runs, and a cancel counts its test once', async () => {
    const { harness, out, hasSecret } = await start('100');
    await waitFor(() => !hasSecret());
    harness.kill('SIGTERM');
    await harness;
    expect(readRecord(out).cases[0].facts.tests.passed).toBe(2);
  });
});

describe('an OOM, then a test that waits', () => {
  const SOURCE = 'def test_a(): pin(1 << 50)\ndef test_b():\n open("ready", "w")\n time.sleep(100)';
  const WORDS = ['pytest', '--python', PYTHON, '--simulate', '--out', 'out'];
  const CANCELLED = { result: 'cancelled', complete: false, firstOom: { api: 'cuMemHostAlloc' } };

  test('is shown so far, and cancelled by SIGTERM', async () => {
    const { cwd, out } = suiteOf(SOURCE);
    const harness = pinprobe(WORDS, { cwd });
    let shown = '';
    harness.stdout.on('data', (chunk) => (shown += chunk));
    await waitFor(() => shown.endsWith('test_a.py F') && existsSync(join(cwd, 'ready')));
    harness.kill('SIGTERM');
    expect([(await harness).exitCode, readRecord(out)]).toMatchObject([130, CANCELLED]);
  });

  test('is cancelled when its terminal is closed', async () => {
    const { cwd, out } = suiteOf(SOURCE);
    const closer = `import os, pty, select, sys
child, terminal = pty.fork()
if child == 0: os.execv(sys.argv[1], sys.argv[1:])
while not os.path.exists("ready"):
    if select.select([terminal], [], [], 0.05)[0]: os.read(terminal, 65536)
os.close(terminal)
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))`;
    const { stdout } = await execa(PYTHON, ['-c', closer, process.execPath, CLI, ...WORDS], { cwd });
    expect([stdout, readRecord(out)]).toMatchObject(['130', CANCELLED]);
  });
});
