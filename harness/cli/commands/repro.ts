import { join } from 'node:path';
import { labelled } from '../../../reports/text/blocks.js';
import { formatLines } from '../../../reports/text/plain.js';
import { checkBudget, type ReproOptions, repro } from '../../commands/repro.js';
import { errorCode, UserError } from '../../errors.js';
import { runFolderOf } from '../../folder/record-file.js';
import { formatDuration, listSome } from '../../record/vocabulary.js';
import { listOutcome } from '../../repro/bug-report.js';
import { describeSize } from '../../repro/describe.js';
import type { ReproProgress, ReproResult } from '../../repro/result.js';
import { printable } from '../../text/printable.js';
import { type Command, type CommandResult, EXIT, type Output, type Terminal } from '../command.js';
import type { FlagName, FlagValues } from '../flags.js';
import { present, progressOutput } from '../present.js';
import { type StatusLine, statusLine } from '../progress.js';

/** For a command that can go on to a reproducer. */
export const THEN_REPRO_FLAGS: readonly FlagName[] = ['repro', 'budget', 'keep-private'];

export const reproCommand: Command = {
  name: 'repro',
  operands: { usage: 'DIR', least: 1, most: 1 },
  summary: 'Shrink a failure, and write DIR/repro/repro.cpp and DIR/repro.zip',
  example: 'pinprobe repro pinprobe-out --budget 2m',
  flags: ['case', 'budget', 'keep-private', 'stall-timeout', 'floor', 'config', 'driver', 'simulate', 'probe', 'json'],
  async run({ flags, operands: [path = ''] }, terminal) {
    const options = { ...flags, stallTimeout: flags['stall-timeout'], keepPrivate: flags['keep-private'] };
    const result = await reproWithProgress(path, options, progressOutput(flags, terminal), terminal.signal);
    present(result, () => formatRepro(result, runFolderOf(path), terminal.stdout), flags, terminal);
    return { exitCode: exitCodeOf(result), repro: result, folder: runFolderOf(path) };
  },
};

function exitCodeOf({ cancelled, verified }: ReproResult): number {
  if (cancelled) return EXIT.cancelled;
  return verified === 'none' ? EXIT.inconclusive : EXIT.passed;
}

/** Runs a command and, with `--repro`, shrinks its failure. The exit code stays the run's. */
export async function thenRepro(
  flags: FlagValues,
  terminal: Terminal,
  work: () => Promise<CommandResult>,
): Promise<CommandResult> {
  checkBudget(flags.budget);
  const ran = await work();
  if (!flags.repro || ran.record?.result !== 'failed') return ran;
  const { folder } = ran.record;
  const { probe, driver, budget } = flags;
  const output = progressOutput(flags, terminal);
  output.write('\n');
  try {
    const options = { probe, driver, budget, keepPrivate: flags['keep-private'] };
    const result = await reproWithProgress(folder, options, output, terminal.signal);
    output.write(formatRepro(result, folder, output));
    return { ...ran, repro: result, ...(result.cancelled && { exitCode: EXIT.cancelled }) };
  } catch (error) {
    if (terminal.signal?.aborted) return { ...ran, exitCode: EXIT.cancelled };
    if (!(error instanceof UserError) && !errorCode(error)) throw error;
    terminal.stderr.write(`pinprobe: No reproducer was made. ${printable((error as Error).message)}\n`);
    return ran;
  }
}

async function reproWithProgress(
  path: string,
  options: ReproOptions,
  output: Output,
  signal: AbortSignal | undefined,
): Promise<ReproResult> {
  const line = statusLine(output);
  try {
    return await repro(path, { ...options, signal, onProgress: showProgress(line, !output.isTTY) });
  } finally {
    line.clear();
  }
}

const STAGES = {
  confirming: 'Confirming that it recurs',
  shrinking: 'Shrinking',
  measuring: 'Checking the final plan',
  verifying: 'Running repro.cpp',
};

/** A terminal gets one live line. A pipe gets a line for each stage and each gain. */
function showProgress(line: StatusLine, piped: boolean): (progress: ReproProgress) => void {
  let stage = '';
  return (progress) => {
    if (progress.type === 'preparing') return line.print(`Reproducing ${progress.case}`);
    if (progress.type === 'compiling') return line[piped ? 'print' : 'show']('Compiling repro.cpp');
    if (progress.type === 'smaller')
      return piped ? line.print(`  still fails: ${describeSize(progress.size)}`) : undefined;
    if (piped && stage !== progress.stage) line.print(STAGES[progress.stage]);
    stage = progress.stage;
    line.show(`${STAGES[progress.stage]}  ${describeSize(progress.size)}  try ${progress.tryNumber}`);
  };
}

function formatRepro(result: ReproResult, folder: string, { isTTY, columns }: Output): string {
  const { steps, files, redacted, durationMs } = result;
  const needed = steps.filter(({ need }) => need === 'necessary' || need === 'fails').map(({ step }) => step);
  const privacy = redacted ? 'without private details' : 'WITH private details';
  const lines = [
    ...listOutcome(result),
    ...labelled('Necessary', needed.length > 12 ? listSome(needed, 12) : needed.join('\n')),
    ...labelled('Source', '', join(folder, files.source)),
    ...labelled('Bug report', '', join(folder, files.report)),
    ...labelled('Bundle', `${privacy}:`, join(folder, files.zip)),
    ...labelled('Took', formatDuration(durationMs)),
  ];
  return `\n${formatLines(lines, (isTTY && columns) || undefined).trimEnd()}\n`;
}
