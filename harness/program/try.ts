// One try of a user's program: runs it, and returns what it showed.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { quietly } from '../shared/errors.js';
import type { Facts, ProgramStart } from '../shared/record/facts.js';
import { TRY_FILES } from '../shared/record/layout.js';
import { hideInFacts } from '../shared/secrets/facts.js';
import type { Redactor } from '../shared/secrets/redactor.js';
import { launchCommand } from './command/launch.js';
import type { Sharing } from './command/running.js';
import { readFolderFacts, recoverFacts } from './facts.js';
import { watchLedgers } from './ledger/alive.js';
import { withNamedStacks } from './ledger/summarize.js';
import { watchGpus } from './ledger/watch-gpus.js';
import { listenToStream, summarizeStreams } from './output/streams.js';
import type { Program } from './program.js';
import { FileRedactor } from './secrets.js';
import { nameStacks } from './stacks/frames.js';
import { watchJunit } from './tests/junit.js';
import { type PytestFacts, watchPytest } from './tests/pytest.js';
import { arrangePytest } from './tests/python.js';
import { nameNativeTests } from './tests/runners.js';
import type { Tracer } from './trace/arrange.js';
import { arrangeTracing } from './trace/arrange.js';
import { toMs } from './trace/clock.js';
import type { Stop } from './trace/stopped.js';
import { tidyTraces } from './trace/tidy.js';
import { noteStop, watchTraces } from './trace/watch.js';

export type ProgramTry = {
  /** Absolute. */
  folder: string;
  /** The probe that starts the command and follows its descendants. Undefined where it could not be built. */
  probe: string | undefined;
  tracer: Tracer;
  /** Added to the environment, before the program's own. */
  env: Record<string, string>;
  /** Where pinprobe's own JUnit report is now. `--junit` must not take it for the command's. */
  ownJunit: () => string;
  signal: AbortSignal | undefined;
  sharing: Sharing | undefined;
  onOutput: ((text: string) => void) | undefined;
  /** The run is cancelled and the command goes on. These are the facts so far. */
  onCancel: (facts: Facts) => void;
  /** That of the whole run. This try may teach it more secrets. */
  redactor: Redactor;
};

type Tried = { facts: Facts; durationMs: number };

export function tryProgram(program: Program, given: ProgramTry): Promise<Tried> {
  const files = new FileRedactor(given.redactor, given.folder);
  return runAndRead(program, given, files).finally(() => files.hideInAll());
}

async function runAndRead(program: Program, given: ProgramTry, files: FileRedactor): Promise<Tried> {
  const { folder, probe, tracer, ownJunit, signal, sharing, onOutput, redactor } = given;
  const { cwd, timeoutMs, stallTimeoutMs } = program;
  const { env: pythonEnv, ...invocation } =
    program.kind === 'pytest' ? arrangePytest(program) : { command: program.words, env: {} };
  const { command } = invocation;
  const { env, ...tracing } = arrangeTracing(program, tracer);
  const start: ProgramStart = {
    ...invocation,
    command: redactor.hideCommand(command),
    ...tracing,
    cwd,
    gates: program.gates,
    baseline: program.baseline,
  };
  writeFileSync(join(folder, TRY_FILES.command), `${JSON.stringify(start)}\n`);
  const readJunit = watchJunit(program.junit, cwd, ownJunit);
  const [stdout, stderr] = [listenToStream(redactor, onOutput), listenToStream(redactor, onOutput)];
  let stopped: Stop | undefined;
  const pytest = program.kind === 'pytest' ? watchPytest(folder, (part) => files.hideInNewEvents(part)) : undefined;
  const startedMs = Date.now();
  const stopWatching = watchLedgers(folder);
  const stopWatchingGpus = watchGpus(folder, probe, { ...given.env, ...program.env });
  const { exit, durationMs, outputTail, notes, leftRunning, untraced } = await launchCommand({
    command,
    cwd,
    env: { ...given.env, ...env, PYTEST_CURRENT_TEST: undefined, ...program.env, ...pythonEnv },
    folder,
    probe,
    timeoutMs,
    signal,
    isStalled: watchTraces(folder, program.limitsStalls ? stallTimeoutMs : null),
    sharing,
    isTraced: start.tracing === 'memory' || start.tracing === 'all',
    logFilter: redactor.filter(),
    onOutput: (chunk, stream) => ({ stdout, stderr })[stream].write(chunk),
    onStop() {
      const heedPytest = pytest?.ignoreRest();
      stopped = noteStop(folder);
      return () => {
        stopped = undefined;
        heedPytest?.();
      };
    },
    // The last word comes when the command has ended, so nothing is lost if this fails.
    onCancel: () => quietly(() => reportSoFar(given, pytest?.soFar(), files)),
  }).finally(() => {
    stdout.end();
    stderr.end();
    stopWatching();
    stopWatchingGpus();
    pytest?.stop();
  });
  const endedMs = toMs(stopped?.clockNs ?? process.hrtime.bigint());
  const junit = program.junit.length > 0 && exit.type !== 'not-started' ? await readJunit(redactor, signal) : undefined;
  const session = await pytest?.finish(signal);
  const { invocations, ...found } = readFolderFacts(folder, session, notes, program.gates, stopped, stopWatchingGpus());
  const unnamed = found.ledger;
  // A cancelled job is soon killed, so it cannot wait long for its native lines.
  const namingMs = signal?.aborted ? 1000 : undefined;
  const ledger = unnamed && withNamedStacks(unnamed, await nameStacks(unnamed.stacks, cwd, namingMs));
  if (ledger) nameNativeTests(ledger, invocations, folder, startedMs);
  for (const { words } of invocations) redactor.learnFromCommand(words);
  for (const each of [...leftRunning, ...untraced])
    each.command = redactor.hideCommand(each.command.split(' ')).join(' ');
  const facts: Facts = {
    ...start,
    // Tests that went unread may have failed.
    exit:
      (junit ?? session)?.isCut && exit.type !== 'stopped'
        ? { type: 'stopped', reason: 'cancelled', survived: false }
        : exit,
    endedMs,
    hungAfterMs: Math.min(stallTimeoutMs, (timeoutMs ?? Infinity) / 2),
    output: { tail: outputTail, ...summarizeStreams(stdout.scanner, stderr.scanner, exit, found.processes) },
    ...found,
    ledger,
    ...(leftRunning.length > 0 && { leftRunning }),
    ...(untraced.length > 0 && { untraced: untraced.map(({ processId, command }) => ({ pid: processId, command })) }),
    ...(junit && { tests: junit.tests, junitProblems: junit.problems }),
  };
  tidyTraces(folder, facts.processes);
  return { facts: hideInFacts(redactor, facts), durationMs };
}

/** A CI runner kills us a few seconds after a cancel, and then uploads the folder as it is. */
function reportSoFar(
  { folder, redactor, onCancel }: ProgramTry,
  session: PytestFacts | undefined,
  files: FileRedactor,
): void {
  const facts = recoverFacts(folder, session);
  const exit = { type: 'stopped', reason: 'cancelled', survived: false } as const;
  if (facts) onCancel(hideInFacts(redactor, { ...facts, exit, endedMs: toMs(process.hrtime.bigint()) }));
  files.hideInAll();
}
