import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { judgeProgram } from '../diagnosis/program/judge.js';
import type { RunFolder } from '../folder/folder.js';
import { formatCallLines } from '../journal/calls.js';
import { driverEnvironment, type Native } from '../machine/native.js';
import type { Tracer } from '../program/tracing.js';
import { tryProgram } from '../program/try.js';
import { REPORT_FILES, TRY_FILES } from '../record/layout.js';
import type { TryResult } from '../record/schema.js';
import { readTrace } from '../trace/read.js';
import type { PlannedCase } from './cases.js';
import type { Job, Observer } from './job.js';

/** The user's programs. `native` is undefined where no probe could be built. */
export function listProgramJobs(
  cases: readonly PlannedCase[],
  native: Native | undefined,
  tracer: Tracer,
  folder: RunFolder,
  { signal, onOutput }: Observer,
): Job[] {
  const common = {
    probe: native?.probe,
    tracer,
    ownJunit: () => resolve(folder.path, folder.placeOf(REPORT_FILES.junit)),
    signal,
    onOutput,
  };
  return cases.flatMap(({ heading, program }): Job[] => {
    if (!program) return [];
    const runTry = async (path: string): Promise<TryResult> => {
      const env = native ? await driverEnvironment(native) : {};
      const { facts, durationMs } = await tryProgram(program, { ...common, env, folder: resolve(path) });
      const result = { ...judgeProgram(facts, process.platform), durationMs };
      const shown = result.program.trace;
      const calls = shown && readTrace(join(path, shown.file), shown.oomIndex);
      if (calls) writeFileSync(join(path, TRY_FILES.calls), formatCallLines(calls));
      return result;
    };
    return [{ heading, runTry }];
  });
}
