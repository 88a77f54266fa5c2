import type { Command } from './command.js';
import { FLAGS, type Flag } from './flags.js';

const WIDTH = 100;

export function formatOverview(commands: readonly Command[]): string {
  return [
    'pinprobe finds out why CUDA ran out of pinned host memory.',
    'Usage: pinprobe COMMAND [flags]',
    formatColumns(commands.map((command) => [usageOf(command), command.summary])),
    'Exit codes: 0 passed, 1 a case failed, 2 nothing was diagnosed, 130 cancelled.\nFor flags and an example: pinprobe COMMAND --help\n',
  ].join('\n\n');
}

export function formatHelp(command: Command): string {
  const flags = command.flags.map((name): [string, string] => {
    const { value, help }: Flag = FLAGS[name];
    return [value ? `--${name} ${value}` : `--${name}`, help];
  });
  return [
    `Usage: pinprobe ${usageOf(command, '[flags]')}`,
    `${command.summary}.`,
    formatColumns(flags),
    `Example: ${command.example}\n`,
  ].join('\n\n');
}

function usageOf({ name, operands, passes }: Command, flags?: string): string {
  return [name, operands?.usage, flags, passes && `-- ${passes}`].filter(Boolean).join(' ');
}

function formatColumns(rows: [string, string][]): string {
  const indent = Math.max(...rows.map(([left]) => left.length)) + 4;
  const line = new RegExp(`\\S.{0,${WIDTH - indent - 1}}(?=\\s|$)`, 'g');
  return rows
    .map(([left, right]) => `  ${left.padEnd(indent - 2)}${right.match(line)?.join(`\n${' '.repeat(indent)}`)}`)
    .join('\n');
}
