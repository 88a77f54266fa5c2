// What limits a program's result, above all how far it could be traced.
import type { ProgramRecord } from '../record/program.js';
import { type Facts, measureDriverLog } from './facts.js';

export function listWarnings(facts: Facts, message: string | undefined): string[] {
  const { warnings, traces, launcherNotes, junitProblems, wantedCupti, tracing } = facts;
  const untraced = findTracingProblem(facts);
  return [
    ...warnings,
    ...junitProblems.filter((problem) => problem !== message),
    untraced && warnOfNoTrace(untraced),
    traces.some(({ isFull }) => isFull) &&
      'A process met more than 256 different OOMs. The later ones are only counted.',
    wantedCupti &&
      tracing !== 'off' &&
      'The program asked for CUPTI, as a profiler does, and the tracer held it. Use --no-trace to profile.',
    launcherNotes.has('command.leftovers') && 'The command left processes running, and they were ended.',
  ].filter((text) => typeof text === 'string');
}

export function judgeTracing(facts: Facts): ProgramRecord['tracing'] {
  const { tracing, traces } = facts;
  if (tracing === 'off' || tracing === 'unavailable') return tracing;
  if (traces.some(({ problem }) => !problem)) return tracing;
  return findTracingProblem(facts) ? 'unavailable' : 'unused';
}

export function warnOfNoTrace(reason: string): string {
  return `Driver calls were not traced: ${reason}. OOMs are taken from the driver's log and the output instead.`;
}

function findTracingProblem({ tracing, traces, folder }: Facts): string | undefined {
  if (tracing === 'off' || tracing === 'unavailable') return undefined;
  if (traces.length > 0) return traces.find(({ problem }) => problem)?.problem;
  return measureDriverLog(folder) > 0
    ? 'the driver was called, but it did not start or did not load the tracer'
    : undefined;
}
