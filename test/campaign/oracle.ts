// Judges what the supervisor said of a death by the simulator's log and the plan's script.
import assert from 'node:assert/strict';
import { isDriverCall, scriptOf } from './script.js';

/** Returns the script's entry for the last call that the simulator saw, and whether the death came inside it. */
export function judgeDeath(plan, simCalls, { result, journal }) {
  const failedAt = simCalls.findIndex(({ status }) => status);
  const made = failedAt < 0 ? simCalls : simCalls.slice(0, failedAt + 1);
  const script = scriptOf(plan, made.length + 1);
  const driverCalls = script.filter(isDriverCall);
  const stray = made.findIndex(({ api }, index) => api !== driverCalls[index]?.api);
  assert.equal(stray, -1, `call ${stray} is ${made[stray]?.api}, and the plan has ${driverCalls[stray]?.api} there`);
  assert.equal(journal?.damage, undefined);

  const last = made.at(-1);
  const entry = driverCalls[made.length - 1];
  const lastAt = script.indexOf(entry);
  // Inside a call, or after the planted OOM, there is one right answer. Any other status came of the death itself.
  // Between two calls, the journal may be on either side.
  const candidates =
    last && last.status !== 0 ? [[lastAt, last.status === 2 ? 2 : null]] : placesBetween(script, lastAt);
  const { boundary, lastCalls, cyclesCompleted } = result;
  if (boundary === null) {
    assert.equal(made.length, 0, 'the boundary was lost');
    return { inside: false };
  }
  const [at] = candidates.find(([index, status]) => nameOf(boundary) === nameOf({ ...script[index], status })) ?? [];
  const allowed = candidates.map(([index, status]) => nameOf({ ...script[index], status }));
  assert.notEqual(at, undefined, `the boundary is ${nameOf(boundary)}, and can only be ${allowed.join(' or ')}`);
  assert.equal(boundary.returned, boundary.status !== null);

  const history = script.slice(0, at).slice(-11);
  assert.deepEqual(lastCalls.map(nameOf), [...history.map((each) => ({ ...each, status: 0 })), boundary].map(nameOf));
  for (const [name, value] of script[at].literals ?? []) assert.equal(boundary.args[name], value, `argument ${name}`);
  if (at === lastAt && boundary.bytes && last.details.length > 0)
    assert.ok(last.details.includes(boundary.bytes), `${boundary.bytes} bytes, and the simulator got ${last.details}`);
  const mostCycles =
    boundary.status === 0 ? (script[at + 1]?.cyclesCompleted ?? plan.cycles) : script[at].cyclesCompleted;
  assert.ok(
    cyclesCompleted >= script[at].cyclesCompleted && cyclesCompleted <= mostCycles,
    `${cyclesCompleted} cycles`,
  );
  return { entry, inside: last?.status === null };
}

/** From the return of one driver call to the start of the next, which the simulator never saw and so cannot have returned. */
function placesBetween(script, lastAt) {
  const places = [];
  for (let index = Math.max(0, lastAt); index < script.length; index++) {
    places.push([index, null]);
    if (index === lastAt || !isDriverCall(script[index])) places.push([index, 0]);
  }
  return places;
}

function nameOf({ api, line, cycle, helper, status }) {
  return `${helper ? 'helper ' : ''}${api} (line ${line}, cycle ${cycle}, status ${status})`;
}
