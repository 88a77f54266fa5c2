import { StringDecoder } from 'node:string_decoder';
import type { Facts } from '../record/facts.js';
import { LogScanner } from '../scan/log.js';

/** Looks for OOMs in a program's output as it comes, since the log keeps only both ends of a long one. */
export class OutputScanner {
  #wantedCupti = false;
  readonly #decoder = new StringDecoder('utf8');
  readonly #scanner = new LogScanner();
  readonly #onText: ((text: string) => void) | undefined;

  constructor(onText?: (text: string) => void) {
    this.#onText = onText;
  }

  write(chunk: Buffer): void {
    // Without its zero bytes, the ASCII of UTF-16 comes through.
    const text = this.#decoder.write(chunk).replaceAll('\0', '');
    this.#scanner.push(text);
    this.#wantedCupti ||= text.includes('MULTIPLE_SUBSCRIBERS');
    this.#onText?.(text);
  }

  finish(tail: string): Facts['output'] {
    const { count, examples } = this.#scanner.finish().ooms;
    return { tail, ooms: { count, examples }, wantedCupti: this.#wantedCupti };
  }
}
