// PINPROBE_SIM_LOG: the simulator's own record of what it was doing.
import { readIfThere } from './command.js';

/** The calls in order. `status` is null for one that never returned. */
export function readSimLog(path) {
  const calls = [];
  for (const line of readIfThere(path).split('\n').slice(0, -1)) {
    const [mark, api, ...numbers] = line.split(' ');
    if (mark === '>') calls.push({ api, details: numbers.map(Number), status: null });
    else calls.at(-1).status = Number(numbers[0]);
  }
  return calls;
}

/** The calls of each process that ran a case of `runArguments`. Those that inspect the driver create no pool. */
export function splitTries(calls, inspections = undefined) {
  const processes = [];
  for (const call of calls) {
    if (call.api === 'cuInit') processes.push([]);
    processes.at(-1)?.push(call);
  }
  const first = inspections ?? processes.findIndex((each) => each.some(({ api }) => api === 'cuMemPoolSetAccess'));
  return { inspections: first, tries: processes.slice(first) };
}
