import { getAutomaton, WIDTH } from './automaton.js';
import { CANNOT_ALLOCATE, OUT_OF_MEMORY } from './words.js';

export type OnLine = (text: string, words: number, line: number) => void;

const PIECE_LENGTH = 4096;
const OVERLAP = 256;
const [LINE_FEED, RETURN] = [10, 13];

// The escape character also comes spelled out: by pytest in XML, by `gh run view` and in JSON.
// biome-ignore lint/suspicious/noControlCharactersInRegex: colour codes start with one
const COLOUR = /(?:\x1b|#x1B|\^\[|\\u001b)\[[\d;?]{0,40}[A-Za-z]/g;
// biome-ignore lint/suspicious/noControlCharactersInRegex: as above
const CUT_COLOUR = /[\x1b#^\\][\w[;?]{0,46}$/;

/**
 * Cuts a stream of text into lines and finds the words of each. Memory stays flat: a long line goes out in pieces.
 * A lone carriage return, as from a progress bar, ends a piece and not the line. Empty lines are left out.
 */
export class LineSplitter {
  readonly #onLine: OnLine;
  #line: number;
  #rest = '';
  #cutColour = '';
  /** Kept from line to line, so a word that a console wrapped is still found. */
  #state = 0;

  constructor(onLine: OnLine, firstLine = 1) {
    this.#onLine = onLine;
    this.#line = firstLine;
  }

  push(chunk: string): void {
    const text = this.#cutColour + chunk;
    this.#cutColour = CUT_COLOUR.exec(text.slice(-48))?.[0] ?? '';
    // Joining makes one flat string, which is read much faster than the rope that `+` makes.
    this.#split([this.#rest, text.slice(0, text.length - this.#cutColour.length).replace(COLOUR, '')].join(''));
  }

  end(): void {
    this.push('\r');
  }

  #split(text: string): void {
    const { columns, steps, bits } = getAutomaton();
    let start = 0;
    while (true) {
      let state = this.#state;
      let words = 0;
      let code = 0;
      let index = start;
      const limit = Math.min(text.length, start + PIECE_LENGTH);
      for (; index < limit; index++) {
        code = text.charCodeAt(index);
        if (code <= RETURN && (code === LINE_FEED || code === RETURN)) break;
        state = steps[state * WIDTH + (columns[code] as number)] as number;
        words |= bits[state] as number;
      }
      if (index === text.length) break;
      if (index === limit) {
        start = this.#cutLongLine(text, start, words);
        continue;
      }
      if (index > start) this.#onLine(text.slice(start, index), words, this.#line);
      if (code === LINE_FEED) this.#line++;
      this.#state = state;
      start = index + 1;
    }
    this.#rest = text.slice(start);
  }

  /** Sends the part of a full piece that is safe to judge alone, and returns where the next piece starts. */
  #cutLongLine(text: string, start: number, words: number): number {
    this.#state = 0;
    const lastSafe = start + PIECE_LENGTH - OVERLAP;
    if (!(words & (OUT_OF_MEMORY | CANNOT_ALLOCATE))) {
      this.#onLine(text.slice(start, start + PIECE_LENGTH), words, this.#line);
      return lastSafe;
    }
    // Keep an error with the words on both sides of it: start afresh shortly before it, or end well after it.
    const { columns, steps, bits } = getAutomaton();
    let found = 0;
    let errorAt = -1;
    let index = start;
    for (let state = 0; index < start + PIECE_LENGTH && (errorAt < 0 || index < errorAt + 2 * OVERLAP); index++) {
      state = steps[state * WIDTH + (columns[text.charCodeAt(index)] as number)] as number;
      found |= bits[state] as number;
      if (errorAt >= 0 || !(found & (OUT_OF_MEMORY | CANNOT_ALLOCATE))) continue;
      if (index - start > 3 * OVERLAP) return index - 2 * OVERLAP;
      errorAt = index;
    }
    this.#onLine(text.slice(start, index), found, this.#line);
    return index;
  }
}
