import { WORDS } from './words.js';

/** Finds every word of the vocabulary in one step a character (Aho-Corasick), whatever the text holds. */
export interface Automaton {
  /** The column of each UTF-16 code unit. */
  columns: Uint8Array;
  /** The next state, at `state * WIDTH + column`. */
  steps: Uint16Array;
  /** The words that end in each state. */
  bits: Int32Array;
}

export const WIDTH = 64;

let built: Automaton | undefined;

export function getAutomaton(): Automaton {
  built ??= buildAutomaton();
  return built;
}

/** The bits of the words in `text`. */
export function findWords(text: string): number {
  const { columns, steps, bits } = getAutomaton();
  let words = 0;
  for (let index = 0, state = 0; index < text.length; index++) {
    state = steps[state * WIDTH + (columns[text.charCodeAt(index)] as number)] as number;
    words |= bits[state] as number;
  }
  return words;
}

interface State {
  id: number;
  bits: number;
  children: Map<number, State>;
}

function buildAutomaton(): Automaton {
  const columns = new Uint8Array(0x10000);
  const root: State = { id: 0, bits: 0, children: new Map() };
  let columnCount = 1;
  let stateCount = 1;
  for (const [bits, words] of WORDS) {
    for (const word of words.split('|').flatMap(spellOut)) {
      let state = root;
      for (const letter of word) {
        const column = columns[letter.charCodeAt(0)] || columnCount++;
        columns[letter.charCodeAt(0)] = columns[letter.toUpperCase().charCodeAt(0)] = column;
        const child = state.children.get(column) ?? { id: stateCount++, bits: 0, children: new Map() };
        state.children.set(column, child);
        state = child;
      }
      state.bits |= bits;
    }
  }
  if (columnCount > WIDTH) throw new Error(`The vocabulary has ${columnCount} letters, and the limit is ${WIDTH}.`);
  columns[0xa0] = columns[0x20] as number;
  return { columns, ...linkStates(root, stateCount) };
}

/** Breadth first, so a state can start from the finished row of its longest proper suffix. */
function linkStates(root: State, stateCount: number): Omit<Automaton, 'columns'> {
  const steps = new Uint16Array(stateCount * WIDTH);
  const bits = new Int32Array(stateCount);
  const queue = [{ state: root, suffix: 0 }];
  for (const { state, suffix } of queue) {
    bits[state.id] = state.bits | (bits[suffix] as number);
    steps.copyWithin(state.id * WIDTH, suffix * WIDTH, (suffix + 1) * WIDTH);
    for (const [column, child] of state.children) {
      queue.push({ state: child, suffix: steps[state.id * WIDTH + column] as number });
      steps[state.id * WIDTH + column] = child.id;
    }
  }
  return { steps, bits };
}

function spellOut(word: string): string[] {
  return word.includes('~') ? ['', ' ', '_', '-'].flatMap((joint) => spellOut(word.replace('~', joint))) : [word];
}
