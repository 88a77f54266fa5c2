import { readFileSync, statSync } from 'node:fs';
import { reasonOf, UserError } from '../errors.js';
import { formatBytes } from '../record/vocabulary.js';

export type Encoding = 'utf-8' | 'utf-16le' | 'utf-16be';

/** Reads a text file as people save it: UTF-8 or UTF-16, with or without a BOM, any line ending. Lines end in `\n`. */
export function readText(path: string, what: string, maxBytes: number): string {
  let bytes: Buffer;
  try {
    const { size } = statSync(path);
    if (size > maxBytes) throw new Error(`it is ${formatBytes(size)}, and the limit is ${formatBytes(maxBytes)}`);
    bytes = readFileSync(path);
  } catch (error) {
    throw new UserError(`Cannot read ${what} ${path}: ${reasonOf(error)}.`);
  }
  return new TextDecoder(detectEncoding(bytes)).decode(bytes).replace(/\r\n?/g, '\n');
}

/** Goes by the BOM, or else by where the zero bytes fall in the first kilobyte. */
export function detectEncoding(head: Uint8Array): Encoding {
  if (head[0] === 0xff && head[1] === 0xfe) return 'utf-16le';
  if (head[0] === 0xfe && head[1] === 0xff) return 'utf-16be';
  const pairs = Math.min(head.length, 1024) >> 1;
  let little = 0;
  let big = 0;
  for (let index = 0; index < pairs * 2; index += 2) {
    if (head[index] !== 0 && head[index + 1] === 0) little++;
    if (head[index] === 0 && head[index + 1] !== 0) big++;
  }
  if (little > pairs / 2) return 'utf-16le';
  return big > pairs / 2 ? 'utf-16be' : 'utf-8';
}
