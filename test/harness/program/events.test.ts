// The events of a pytest session, of which the latest wait in a mapped file before they reach the log.
import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { readPytestSession, watchPytest } from '../../../harness/program/tests/pytest.js';
import { scratch } from '../../support/cli.js';

const NAMES = ['a', 'b', 'c', 'cut off', 'late'];
const lineOf = (event) => `${JSON.stringify({ ...event, time: 1 })}\n`;
const passOf = (name) => lineOf({ event: 'pass', number: NAMES.indexOf(name), phase: 'call', seconds: 0.25 });

function startSession() {
  const folder = scratch();
  const log = (lines) => appendFileSync(join(folder, 'tests-7.jsonl'), lines);
  function setProgress(phaseCode, name, waiting) {
    const bytes = Buffer.alloc(8192);
    bytes.write(`${String.fromCharCode(phaseCode)}${lineOf({ number: NAMES.indexOf(name) })}`);
    bytes.write(waiting, 128);
    writeFileSync(join(folder, 'progress-7.bin'), bytes);
  }
  log(lineOf({ event: 'names', first: 0, names: NAMES.slice(0, 4) }));
  const watch = watchPytest(folder);
  onTestFinished(watch.stop);
  return { log, setProgress, watch };
}

test('a pass counts once, though it is read while it waits and again in the log', async () => {
  const { log, setProgress, watch } = startSession();
  setProgress(2, 'b', passOf('a'));
  expect([watch.soFar().tests.passed, watch.soFar().tests.passed]).toEqual([1, 1]);
  log(passOf('a') + passOf('b'));
  setProgress(0, 'c', passOf('c') + passOf('cut off').slice(0, -9));
  const { tests, pytest } = await watch.finish(undefined);
  expect(tests.listed.map(({ name, durationMs }) => `${name} ${durationMs}`)).toEqual(['a 250', 'b 250', 'c 250']);
  expect(pytest.running).toEqual([]);
});

test('a pass counts once, though its process died between logging and erasing it', () => {
  const { log, setProgress, watch } = startSession();
  setProgress(2, 'b', passOf('a'));
  log(passOf('a') + passOf('b'));
  expect(watch.soFar().tests.listed.map(({ durationMs }) => durationMs)).toEqual([250, 250]);
});

test('a pass and a running test wait for their name to be read', () => {
  const { log, setProgress, watch } = startSession();
  setProgress(3, 'late', passOf('late'));
  watch.ignoreRest();
  expect(watch.soFar().tests.passed).toBe(0);
  log(lineOf({ event: 'names', first: 4, names: ['late'] }));
  expect(watch.soFar()).toMatchObject({ tests: { passed: 1 }, pytest: { running: [{ name: 'late' }] } });
});

test('the running test is the one at a stop, unless that stop is taken back', () => {
  const { setProgress, watch } = startSession();
  setProgress(1, 'a', '');
  const takeBack = watch.ignoreRest();
  setProgress(3, 'b', '');
  expect(watch.soFar().pytest.running).toEqual([{ name: 'a', phase: 'setup', processId: 7 }]);
  takeBack();
  expect(watch.soFar().pytest.running).toEqual([{ name: 'b', phase: 'teardown', processId: 7 }]);
});

test.each([
  ['is empty', ''],
  ['is not JSON', '\x02{"event\n'],
  ['has an unknown phase', '\x09{"number":0,"time":1}\n'],
])('a progress file that %s names no test', (_, text) => {
  const folder = scratch();
  writeFileSync(join(folder, 'tests-7.jsonl'), lineOf({ event: 'names', first: 0, names: NAMES }));
  writeFileSync(join(folder, 'progress-7.bin'), text);
  expect(readPytestSession(folder).pytest.running).toEqual([]);
});
