import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';

/** Each trial has a sequence of its own, so its choices do not depend on the order in which trials run. */
export function randomFor(...name) {
  let drawn = 0;
  const fraction = () => createHash('sha256').update(`${name}/${drawn++}`).digest().readUInt32LE() / 2 ** 32;
  const below = (count) => Math.floor(fraction() * count);
  return { fraction, below, pick: (choices) => choices[below(choices.length)] };
}

/** Finer than a timer, which counts in whole milliseconds. */
export async function pause(durationMs) {
  if (durationMs >= 1) await sleep(Math.floor(durationMs));
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, durationMs % 1);
}
