import { summary, warning } from '@actions/core';
import { type CommandResult, renderSummary } from '../../harness/index.js';

/** A run has its own summary. For any other command it is what the command printed. */
export async function writeSummary({ record }: CommandResult, printed: string, wasCut: boolean): Promise<void> {
  const markdown = record ? renderSummary(record) : quote(printed, wasCut);
  try {
    await summary.addRaw(markdown).write();
  } catch (error) {
    // Some runners offer no summary. That must not change the result.
    warning(`Cannot write the step summary: ${error instanceof Error ? error.message : error}`);
  }
}

/** An indented code block has no closing fence that the text could imitate. */
function quote(text: string, wasCut: boolean): string {
  const lines = text.trimEnd().split(/\r\n?|\n/);
  const rest = wasCut ? "\nThe rest is in the step's log.\n" : '';
  return `## pinprobe\n\n${lines.map((line) => `    ${line}\n`).join('')}${rest}`;
}
