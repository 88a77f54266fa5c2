import { reasonOf, UserError } from '../errors.js';

const MAX_DEPTH = 32;
/** Nobody writes a longer file by hand, and one long string in it would overflow the patterns' stack. */
const MAX_RELAXED_LENGTH = 1 << 20;

/** Parses JSON as people write it, with comments and trailing commas. `name` is the file, for errors. */
export function parseJson(text: string, name: string): unknown {
  refuseDeepNesting(text, name);
  try {
    return JSON.parse(text);
  } catch {
    return parseRelaxed(text, name);
  }
}

export function isJsonObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The known key that a person means: `stallTimeout`, `stall_timeout` and `Stall-Timeout` are all one. */
export function findKey<Key extends string>(known: readonly Key[], given: string): Key | undefined {
  const plain = (key: string): string => key.toLowerCase().replace(/[-_\s]/g, '');
  return known.find((key) => plain(key) === plain(given));
}

function parseRelaxed(text: string, name: string): unknown {
  // Blanked rather than removed, so that a position in an error still points into the file.
  const blank = (match: string): string => (match.startsWith('"') ? match : match.replace(/[^\n]/g, ' '));
  const strict =
    text.length > MAX_RELAXED_LENGTH
      ? text
      : text
          .replace(/"(?:[^"\\\n]|\\.)*"?|\/\/.*|\/\*[\s\S]*?(?:\*\/|$)/g, blank)
          .replace(/"(?:[^"\\\n]|\\.)*"?|,(?=\s*[\]}])/g, blank);
  try {
    return JSON.parse(strict);
  } catch (error) {
    const position = /position (\d+)/.exec(reasonOf(error))?.[1];
    const line = position === undefined ? '' : `, line ${strict.slice(0, Number(position)).split('\n').length}`;
    const reason = reasonOf(error).replace(/ (?:in JSON )?at position.*|, (?:\.{3})?".* is not valid JSON$/s, '');
    throw new UserError(`${name}${line}: not valid JSON, or cut off (${reason}).`);
  }
}

function refuseDeepNesting(text: string, name: string): void {
  let depth = 0;
  let inString = false;
  for (let index = 0; index < text.length; index++) {
    const character = text[index];
    if (inString) {
      if (character === '\\') index++;
      else if (character === '"' || character === '\n') inString = false;
    } else if (character === '"') inString = true;
    else if (character === ']' || character === '}') depth--;
    else if ((character === '[' || character === '{') && ++depth > MAX_DEPTH) {
      throw new UserError(`${name} is nested more than ${MAX_DEPTH} deep.`);
    }
  }
}
