// Random programs that pin and free, each with the list of the calls that it will make.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';

const PYTHON = process.env.PYTEST_PYTHON ?? resolve('.cache/pytest/bin/python');
export const [PIN, FREE] = ['cuMemHostAlloc', 'cuMemFreeHost'];

const PRELUDE = `import ctypes, os, subprocess, time
driver, context, held = ctypes.CDLL(os.environ["PINPROBE_DRIVER"]), ctypes.c_void_p(), []
def check(status):
    if status: raise RuntimeError("CUDA_ERROR_OUT_OF_MEMORY" if status == 2 else status)
def slot():
    held.append(ctypes.c_void_p())
    return ctypes.byref(held[-1])
check(driver.cuInit(0) or driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) or driver.cuCtxPushCurrent_v2(context))`;

/**
 * `kind` is `native`, `script` or `pytest`. A call is `{ api, bytes, line, test }`, and a free also has the pin that it
 * undoes as `frees`. `last` is what the program does after its last call: `abort`, `wait` or nothing.
 */
export function makeVictim(kind, random, { folder, native, mostRounds, last = '' }) {
  mkdirSync(folder, { recursive: true });
  if (kind === 'native') return makeNative(random, { folder, native, mostRounds, last });
  const lines = PRELUDE.split('\n');
  if (random.below(5) === 0)
    lines.push('subprocess.Popen([__file__, "600"], executable="/bin/sleep", start_new_session=True, env={})');
  const [calls, held, names] = [[], [], []];
  for (let count = 1 + random.below(4); names.length < count; ) {
    const name = `test_${names.length}`;
    const test = kind === 'pytest' ? `test_victim.py::${name}` : undefined;
    const rounds = 1 + random.below(mostRounds);
    names.push(name);
    lines.push(`def ${name}():`, `    for _ in range(${rounds}):`);
    const steps = [];
    for (let [left, spare] = [1 + random.below(5), 0]; left > 0; left--) {
      const end = spare > 0 ? random.pick([0, -1, null]) : null;
      const bytes = 4096 * (lines.length + 1);
      spare += end === null ? 1 : -1;
      lines.push(
        end === null
          ? `        check(driver.${PIN}(slot(), ctypes.c_size_t(${bytes}), 0))`
          : `        check(driver.${FREE}(held.pop(${end})))`,
      );
      steps.push({ end, bytes, line: lines.length });
    }
    for (const { end, bytes, line } of Array(rounds).fill(steps).flat()) {
      calls.push(end === null ? { api: PIN, bytes, line, test } : { api: FREE, test, frees: held.splice(end, 1)[0] });
      if (end === null) held.push(calls.at(-1));
    }
  }
  if (last) lines.push(last === 'abort' ? '    os.abort()' : '    time.sleep(600)');
  if (kind === 'script') lines.push(...names.map((name) => `${name}()`));
  const file = join(folder, 'test_victim.py');
  writeFileSync(file, `${lines.join('\n')}\n`);
  const program =
    kind === 'pytest'
      ? { pytest: ['-x', '-p', 'no:cacheprovider', '-p', 'no:xdist', '--assert=plain', file], python: PYTHON }
      : { exec: [PYTHON, '-S', file] };
  return { kind, calls, program };
}

/** test/fixtures/tracer/program.cpp. It ignores every status. */
function makeNative(random, { folder, native, mostRounds, last }) {
  const [calls, words] = [[], [`${folder}/`]];
  for (let left = 1 + random.below(6); left > 0; left--) {
    const [bytes, rounds] = [8192 * (1 + random.below(100)), random.below(4 * mostRounds)];
    words.push(`pin=${bytes}`, `churn=${rounds}`);
    calls.push({ api: PIN, bytes });
    for (let round = 0; round < rounds; round++) {
      const pin = { api: PIN, bytes: 4096 };
      calls.push(pin, { api: FREE, frees: pin });
    }
  }
  if (last) words.push(last === 'abort' ? 'abort' : 'sleep=600000');
  return { kind: 'native', calls, program: { exec: [native, ...words] } };
}

/** The pins that are live once `count` calls have succeeded, and the most bytes that were live until then. */
export function heldAfter(calls, count) {
  const live = new Set<{ bytes: number; line?: number; test?: string }>();
  let [bytes, peakBytes] = [0, 0];
  for (const call of calls.slice(0, count)) {
    if (call.frees) live.delete(call.frees);
    else live.add(call);
    bytes += call.frees ? -call.frees.bytes : call.bytes;
    peakBytes = Math.max(peakBytes, bytes);
  }
  return { live: [...live], bytes, peakBytes };
}
