// What a case must say of a victim, going by its list of calls and by how far the simulator's own log got.
import assert from 'node:assert/strict';
import { basename } from 'node:path';
import { readSimLog } from './sim-log.js';
import { FREE, heldAfter, PIN } from './victims.js';

const isOurs = ({ api }) => api === PIN || api === FREE;
const spell = ({ api, bytes }) => (api === PIN ? `${api} ${bytes}` : api);

/** How many of the victim's calls reached the simulator, and how many it answered with success. */
export function readProgress(log, { calls }) {
  const seen = readSimLog(log).filter(isOurs);
  assert.deepEqual(
    seen.map(({ api }) => api),
    calls.slice(0, seen.length).map(({ api }) => api),
    'the victim strayed from its list',
  );
  return { begun: seen.length, succeeded: seen.filter(({ status }) => status === 0).length };
}

/** A kill from outside may fall between the tracer and the simulator, so the tracer can be one step ahead or behind. */
export function assertBoundary({ boundary, lastCalls }, { calls }, { begun, succeeded }, isExact) {
  const told = lastCalls.filter(isOurs).map(spell);
  const isInFlight = boundary && isOurs(boundary) && !boundary.returned;
  const isAhead = !isExact && isInFlight && begun === succeeded;
  const counts = isAhead ? [begun, begun + 1] : [begun];
  const fits = (count) =>
    told.length >= Math.min(count, 2) &&
    told.join() ===
      calls
        .slice(count - told.length, count)
        .map(spell)
        .join();
  assert.ok(counts.some(fits), `wrong last calls after ${begun}: ${told.join(', ')}`);
  assert.deepEqual(boundary ?? undefined, lastCalls.at(-1));
  if (begun > succeeded) assert.ok(isInFlight || boundary.status === 2, 'the call that never succeeded is missing');
  else if (isExact) assert.ok(!isInFlight, 'a call that returned is shown in flight');
}

export function assertHolders({ program: { pinned } }, victim, { succeeded }, isExact) {
  assert.ok(pinned?.complete, 'the holders are missing or incomplete');
  const counts = isExact || succeeded === 0 ? [succeeded] : [succeeded, succeeded - 1];
  const states = counts.map((count) => heldAfter(victim.calls, count));
  const state = states.find(({ bytes, peakBytes }) => pinned.heldBytes === (pinned.at === 'peak' ? peakBytes : bytes));
  assert.ok(state, `${pinned.heldBytes} bytes at the ${pinned.at}, and not ${states.map(({ bytes }) => bytes)}`);
  assert.ok(
    states.some(({ peakBytes }) => peakBytes === pinned.peakBytes),
    `wrong peak: ${pinned.peakBytes}`,
  );
  assert.equal(sum(pinned.holders), pinned.heldBytes);
  if (victim.kind === 'native' || pinned.at === 'peak') return;

  // The smallest holders may be merged into a last one with no stack.
  const named = pinned.holders.filter(({ stack }) => stack.length > 0);
  const lineCount = new Set(state.live.map(({ line }) => line)).size;
  assert.ok(named.length >= Math.min(lineCount, 5), 'holders are not named');
  for (const { stack, bytes, count } of named) {
    const own = state.live.filter(({ line }) => line === stack[0].line);
    assert.deepEqual([basename(stack[0].file), bytes, count], ['test_victim.py', sum(own), own.length]);
  }
  const tests = [...new Set(state.live.flatMap(({ test }) => test ?? []))];
  assert.deepEqual(
    Object.fromEntries(pinned.byTest.map(({ test, bytes }) => [test, bytes])),
    Object.fromEntries(tests.map((name) => [name, sum(state.live.filter(({ test }) => test === name))])),
  );
}

function sum(amounts) {
  return amounts.reduce((total, { bytes }) => total + bytes, 0);
}
