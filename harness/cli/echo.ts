// Shows a user's program's output as it comes.

import { stripVTControlCharacters } from 'node:util';
import { disarmWorkflowCommands } from '../text/printable.js';
import type { StatusLine } from './progress.js';

/** A CI log is of no use beyond this. */
const MOST_ECHOED_LENGTH = 16 << 20;
const LONGEST_LINE = 8000;

export type Echo = { write: (text: string) => void; flush: () => void };

/** Whole lines only, so that no escape sequence or workflow command can get through in two pieces. */
export function echoTo(line: StatusLine): Echo {
  let pending = '';
  let room = MOST_ECHOED_LENGTH;
  function print(text: string): void {
    if (room <= 0 || text === '') return;
    room -= text.length;
    const plain = stripVTControlCharacters(text)
      .replace(/\r*\n|\r/g, '\n')
      .replace(/\n$/, '')
      .replaceAll('\t', '    ');
    line.print(disarmWorkflowCommands(plain));
    if (room <= 0) line.print("[pinprobe shows no more of this output. Its end is in the case's output.log.]");
  }
  return {
    write(text) {
      pending += text;
      const end =
        pending.length > LONGEST_LINE && !pending.includes('\n') ? pending.length : pending.lastIndexOf('\n') + 1;
      print(pending.slice(0, end));
      pending = pending.slice(end);
    },
    flush() {
      print(pending);
      pending = '';
    },
  };
}
