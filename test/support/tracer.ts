// Tracing without a GPU: a stand-in driver over the simulator, a stand-in CUPTI, and a program that uses them.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildPart } from '../../harness/toolchain/build.js';
import { cached } from '../../harness/toolchain/cache.js';
import { compileProgram, findCompiler } from '../../harness/toolchain/compiler.js';
import { pinprobe, readRecord, runInto } from './cli.js';

const FIXTURES = 'test/fixtures/tracer';

/** `env` makes `program`, or anything else that loads `driver`, traceable. CUPTI is where a toolkit would have it. */
export async function buildStandIns(target = 'host' as 'host' | 'win-x64') {
  const compiler = await findCompiler(target);
  const windows = compiler.system === 'windows';
  const names = windows
    ? { driver: 'nvcuda.dll', cupti: 'lib/cupti64_2025.3.1.dll', program: 'program.exe' }
    : { driver: 'libcuda.so.1', cupti: 'lib/libcupti.so.13', program: 'program' };
  const sources = [
    ...readdirSync(FIXTURES).map((name) => join(FIXTURES, name)),
    'probe-cpp/driver/api.h',
    'probe-cpp/tracer/cupti.h',
  ];
  const key = createHash('sha256').update(
    JSON.stringify([compiler.identity, sources.map((path) => readFileSync(path, 'utf8'))]),
  );
  const [folder, simulator] = await Promise.all([
    cached(`stand-ins-${key.digest('hex').slice(0, 20)}`, Object.values(names), async (entry) => {
      for (const [name, file] of Object.entries(names)) {
        const kind = name === 'program' ? 'executable' : 'library';
        await compileProgram(compiler, { source: join(FIXTURES, `${name}.cpp`), output: join(entry, file), kind });
      }
    }),
    buildPart('simulator', { target }),
    buildPart('tracer', { target }),
  ]);
  const driver = join(folder, names.driver);
  return {
    driver,
    cupti: join(folder, names.cupti),
    program: join(folder, names.program),
    env: { STAND_IN_DRIVER: driver, STAND_IN_SIMULATOR: simulator.path, CUDA_HOME: folder },
  };
}

/** As `runInto`, with the run's warnings as one text. */
export async function runOwn(words, options = {}) {
  const ran = await runInto(words, options);
  return { ...ran, warnings: ran.record?.warnings.map(({ text }) => text).join('\n') };
}

/** Deletes every verdict from a run's record, and returns the record that `report` then writes. */
export async function judgeAfresh(out) {
  const { result, counts, firstOom, conditions, failures, warnings, assurance, ...observed } = readRecord(out);
  const cases = observed.cases.map(({ id, kind, device, factors, cyclesPlanned, shownTry, durationMs, facts }) => {
    return { id, kind, device, factors, cyclesPlanned, shownTry, durationMs, facts };
  });
  writeFileSync(join(out, 'run.json'), JSON.stringify({ ...observed, problem: null, cases }));
  await pinprobe(['report', out]);
  return readRecord(out);
}
