// The user's programs, ready to run.
import { rmSync, writeFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { REPORT_FILES } from '../folder/layout.js';
import { formatCallLines } from '../journal/calls.js';
import type { TryResult } from '../record/schema.js';
import type { Job, Observer } from '../run/conduct.js';
import type { Workplace } from '../run/prepare.js';
import { CALLS_FILE, CALLS_KEPT } from '../supervisor/probe.js';
import { partFileName } from '../toolchain/build.js';
import { DRIVER_LOG_FILE, type Facts, trimDriverLog } from './facts.js';
import { watchJunit } from './junit.js';
import { launchCommand } from './launch.js';
import { OutputScanner } from './output.js';
import type { Program } from './programs.js';
import { pytestCommand, readPytestSession } from './pytest.js';
import { START_FILE, type Start } from './recover.js';
import { judgeProgram } from './result.js';
import type { Tools } from './tools.js';
import { listTraces, readTrace, type Trace } from './traces.js';
import { warnOfNoTrace } from './warnings.js';
import { watchTraces } from './watch.js';

const MOST_TRACES_KEPT = 4;

export function programRunner(
  program: Program,
  tools: Tools,
  place: Workplace,
  onOutput: Observer['onOutput'],
): Job['runTry'] {
  return (folder) => runProgram(program, tools, place, resolve(folder), onOutput);
}

async function runProgram(
  program: Program,
  tools: Tools,
  { request, run, folder: runFolder, signal }: Workplace,
  folder: string,
  onOutput: Observer['onOutput'],
): Promise<TryResult> {
  const command = program.kind === 'pytest' ? pytestCommand(program) : program.words;
  const { env, ...tracing } = arrangeTracing(program, tools, folder);
  const start: Start = { command, ...tracing };
  writeFileSync(join(folder, START_FILE), `${JSON.stringify(start)}\n`);
  const readJunit = watchJunit(program.junit, program.cwd, resolve(runFolder.path, REPORT_FILES.junit));
  const output = new OutputScanner(onOutput);
  const timeoutMs = program.timeoutMs === undefined ? (request.timeoutMs ?? null) : program.timeoutMs;
  const { exit, durationMs, outputTail, notes } = await launchCommand({
    command,
    cwd: program.cwd,
    env: { ...tools.env, ...env, PYTEST_CURRENT_TEST: undefined, ...program.env },
    folder,
    probe: tools.probe,
    timeoutMs,
    signal,
    isStalled: watchTraces(folder, request.limitsStalls ? request.stallTimeoutMs : null),
    onOutput: (chunk) => output.write(chunk),
  });
  const endedNs = process.hrtime.bigint();
  const traces = listTraces(folder);
  const pytest = program.kind === 'pytest' ? readPytestSession(folder) : undefined;
  const junit = program.junit.length > 0 && exit.type !== 'not-started' ? readJunit() : undefined;
  const facts: Facts = {
    ...start,
    folder,
    exit,
    endedNs,
    stuckMs: findStuckMs(traces, endedNs, Math.min(request.stallTimeoutMs, (timeoutMs ?? Infinity) / 2)),
    launcherNotes: notes,
    outputTail,
    printed: output.finish(),
    wantedCupti: output.wantedCupti,
    traces,
    pytest,
    tests: pytest?.tests ?? junit?.tests,
    junitProblems: junit?.problems ?? [],
  };
  const { result, misuse } = judgeProgram(facts);
  if (misuse) run.problem ??= run.cases.length > 1 ? `${program.id}: ${misuse}` : misuse;
  trimDriverLog(folder);
  keepEvidence(folder, traces, result.program.trace);
  return { ...result, durationMs };
}

function arrangeTracing(
  program: Program,
  { tracer, tracerProblem }: Tools,
  folder: string,
): Pick<Start, 'tracing' | 'warnings'> & { env: Record<string, string | undefined> } {
  const given = { ...process.env, ...program.env };
  const injected = given.CUDA_INJECTION64_PATH;
  // Our own tracer is in the environment when pinprobe runs under pinprobe.
  const rival = injected && basename(injected) !== partFileName('tracer') ? injected : undefined;
  const buildProblem = tracer ? undefined : tracerProblem;
  const obstacle = rival ? `CUDA_INJECTION64_PATH already names ${rival}` : buildProblem;
  const isOff = program.trace === 'off';
  const reason = isOff ? 'tracing is off' : obstacle;
  return {
    tracing: obstacle && !isOff ? 'unavailable' : program.trace,
    warnings: reason ? [warnOfNoTrace(reason)] : [],
    env: {
      CUDA_INJECTION64_PATH: reason ? rival : tracer,
      CUDA_LOG_FILE: given.CUDA_LOG_FILE ?? join(folder, DRIVER_LOG_FILE),
      PINPROBE_TRACE: program.trace,
      ...(program.kind === 'pytest' && {
        PINPROBE_TRACER: tracer,
        PINPROBE_VERIFY_IMPORTS: program.verifyImports.join(),
      }),
    },
  };
}

function findStuckMs(traces: Trace[], endedNs: bigint, leastMs: number): number | undefined {
  return traces
    .flatMap(({ last }) => (last?.status === null ? [Number(endedNs - last.startNs) / 1e6] : []))
    .find((stuckMs) => stuckMs >= leastMs);
}

/** Traces are large, so of many only a few stay: the one shown, then those with an OOM. */
function keepEvidence(folder: string, traces: Trace[], shown: { file: string; oomIndex?: number } | undefined): void {
  const weigh = ({ file, oomCount }: Trace): number => (file === shown?.file ? 2 : Math.min(oomCount, 1));
  for (const { file } of traces.toSorted((a, b) => weigh(b) - weigh(a)).slice(MOST_TRACES_KEPT)) {
    try {
      rmSync(join(folder, file), { force: true });
    } catch {
      // Windows keeps a file that a dying process still maps. The next run removes it.
    }
  }
  const journal = shown && readTrace(join(folder, shown.file), shown.oomIndex);
  if (journal) writeFileSync(join(folder, CALLS_FILE), formatCallLines(journal, CALLS_KEPT));
}
