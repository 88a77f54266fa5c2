import type { Holder, Ledger } from './model.js';

/** More different frames than any run has. It packs a frame and its caller into one number. */
const FRAME_LIMIT = 2 ** 24;

/** Gives equal stacks of different processes one key, and numbers those that the record uses. */
export class StackTable {
  readonly #frameNumbers = new Map<string, number>();
  readonly #keyOfCall = new Map<number, number>();
  readonly #calls = { callers: [0], frames: [''] };
  readonly #keysByLedger = new Map<Ledger['stacks'], Uint32Array>();
  readonly #used = new Map<number, number>();

  keyOf({ stacks }: Ledger, { stack }: Holder): number {
    let keys = this.#keysByLedger.get(stacks);
    if (!keys) {
      keys = new Uint32Array(stacks.callers.length);
      // A stack's caller always comes before it.
      for (let each = 1; each < keys.length; each++)
        keys[each] = this.#enter(keys[stacks.callers[each] ?? 0] ?? 0, stacks.frames[each] ?? '');
      this.#keysByLedger.set(stacks, keys);
    }
    return keys[stack] ?? 0;
  }

  /** A stack of one Python frame with no line, so that a variable's file is named as a frame's is. */
  keyOfScope(file: string, functionName: string): number {
    return this.#enter(0, ['p', '0', functionName, file].map((field) => field.replaceAll('\t', ' ')).join('\t'));
  }

  /** Its index in `listUsed`. */
  use(key: number): number {
    if (!this.#used.has(key)) this.#used.set(key, this.#used.size);
    return this.#used.get(key) ?? 0;
  }

  get usedCount(): number {
    return this.#used.size;
  }

  /** The frames of each, innermost first, as the tracer spells them. */
  listUsed(): string[][] {
    const { callers, frames } = this.#calls;
    return [...this.#used.keys()].map((key) => {
      const lines: string[] = [];
      for (let each = key; each !== 0; each = callers[each] ?? 0) {
        const line = frames[each];
        if (line) lines.push(line);
      }
      // An array that has grown keeps spare room, which its copy does not.
      return lines.slice();
    });
  }

  #enter(caller: number, frame: string): number {
    if (!this.#frameNumbers.has(frame)) this.#frameNumbers.set(frame, this.#frameNumbers.size);
    const call = caller * FRAME_LIMIT + (this.#frameNumbers.get(frame) ?? 0);
    let key = this.#keyOfCall.get(call);
    if (key === undefined) {
      key = this.#calls.callers.push(caller) - 1;
      this.#calls.frames.push(frame);
      this.#keyOfCall.set(call, key);
    }
    return key;
  }
}
