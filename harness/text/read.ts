import { isUtf8 } from 'node:buffer';
import { closeSync, openSync, readFileSync, readSync, statSync } from 'node:fs';
import { reasonOf, UserError } from '../errors.js';
import { formatBytes } from '../record/vocabulary.js';

export type Encoding = 'utf-8' | 'utf-16le' | 'utf-16be';

/** Reads a text file as people save it: UTF-8, UTF-16 or Windows-1252, any BOM, any line ending. Lines end in `\n`. */
export function readText(path: string, what: string, maxBytes: number): string {
  let bytes: Buffer;
  try {
    const stats = statSync(path);
    const { size } = stats;
    if (size > maxBytes) throw new Error(`it is ${formatBytes(size)}, and the limit is ${formatBytes(maxBytes)}`);
    bytes = stats.isFile() || stats.isDirectory() ? readFileSync(path) : readPipe(path, maxBytes);
  } catch (error) {
    throw new UserError(`Cannot read ${what} ${path}: ${reasonOf(error)}.`);
  }
  return decodeText(bytes);
}

/** A pipe has no size to check first, and may never end. */
function readPipe(path: string, maxBytes: number): Buffer {
  const file = openSync(path, 'r');
  try {
    const bytes = Buffer.allocUnsafe(maxBytes + 1);
    for (let length = 0; length <= maxBytes; ) {
      const count = readSync(file, bytes, length, bytes.length - length, null);
      if (count === 0) return bytes.subarray(0, length);
      length += count;
    }
    throw new Error(`it goes on past the limit of ${formatBytes(maxBytes)}`);
  } finally {
    closeSync(file);
  }
}

/** Decodes the bytes of a text file, as `readText` does. */
export function decodeText(bytes: Uint8Array): string {
  const encoding = detectEncoding(bytes);
  const decoder = new TextDecoder(encoding === 'utf-8' && isWindows1252(bytes) ? 'windows-1252' : encoding);
  return decoder
    .decode(bytes)
    .replace(/^\uFEFF+/, '')
    .replace(/\r{0,2}\n|\r/g, '\n');
}

/** Whether there are bytes above ASCII and none of them make UTF-8, as in a file saved as "ANSI". */
export function isWindows1252(bytes: Uint8Array): boolean {
  if (isUtf8(bytes)) return false;
  // Streaming forgives a character that was cut off at the end.
  const text = new TextDecoder('utf-8', { ignoreBOM: true }).decode(bytes, { stream: true });
  return text.includes('\uFFFD') && !/[\u0080-\uFFFC]/.test(text);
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
