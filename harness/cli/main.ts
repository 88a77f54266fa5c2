import { errorCode, reasonOf, UserError } from '../errors.js';
import { packageVersion } from '../package.js';
import { cite, printable } from '../text/printable.js';
import { parseArguments } from './arguments.js';
import { type Command, type CommandResult, EXIT, type Terminal } from './command.js';
import { buildCommand } from './commands/build.js';
import { demoCommand } from './commands/demo.js';
import { doctorCommand } from './commands/doctor.js';
import { execCommand, pytestCommand } from './commands/programs.js';
import { compareCommand, reportCommand } from './commands/report.js';
import { reproCommand } from './commands/repro.js';
import { listCommand, runCommand } from './commands/run.js';
import { scanCommand } from './commands/scan.js';
import { formatHelp, formatOverview } from './help.js';

export const COMMANDS: readonly Command[] = [
  runCommand,
  listCommand,
  demoCommand,
  buildCommand,
  reportCommand,
  doctorCommand,
  compareCommand,
  reproCommand,
  execCommand,
  pytestCommand,
  scanCommand,
];

/** The whole command line, in this process. It never throws, and never exits: the caller does, with `exitCode`. */
export async function runCli(words: readonly string[], terminal: Terminal): Promise<CommandResult> {
  try {
    return await dispatch(words, terminal);
  } catch (error) {
    if (terminal.signal?.aborted) return { exitCode: EXIT.cancelled };
    const message = printable(describeError(error));
    terminal.stderr.write(`pinprobe: ${message}\n`);
    return { exitCode: EXIT.inconclusive, error: message };
  }
}

async function dispatch([name, ...rest]: readonly string[], terminal: Terminal): Promise<CommandResult> {
  const print = (text: string): CommandResult => {
    terminal.stdout.write(text);
    return { exitCode: EXIT.passed };
  };
  const isHelp = (word: string): boolean => word === '--help' || word === '-h';
  if (name === undefined) throw new UserError(`name a command.\n\n${formatOverview(COMMANDS).trimEnd()}`);
  if (name === '--version') return print(`${packageVersion()}\n`);
  if (name === 'help' && rest[0]) return print(formatHelp(commandNamed(rest[0])));
  if (name === 'help' || isHelp(name)) return print(formatOverview(COMMANDS));
  const command = commandNamed(name);
  if (rest.slice(0, rest.includes('--') ? rest.indexOf('--') : undefined).some(isHelp))
    return print(formatHelp(command));
  return command.run(parseArguments(command, rest), terminal);
}

function commandNamed(name: string): Command {
  const command = COMMANDS.find((known) => known.name === name);
  if (!command)
    throw new UserError(
      `Unknown command ${cite(name)}. Choose from: ${COMMANDS.map((known) => known.name).join(', ')}.`,
    );
  return command;
}

function describeError(error: unknown): string {
  if (error instanceof UserError) return error.message;
  const { path } = error as { path?: string };
  if (errorCode(error) && path) return `Cannot use ${path}: ${reasonOf(error)}.`;
  return `This is a bug in pinprobe. Please report it.\n${error instanceof Error ? error.stack : error}`;
}
