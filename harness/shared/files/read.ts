import { closeSync, openSync, readFileSync, readSync, statSync } from 'node:fs';
import { reasonOf, UserError } from '../errors.js';
import { formatBytes } from '../text/format.js';
import { decodeText } from './decode.js';

/** Reads a text file as people save it: see `decodeText`. */
export function readText(path: string, what: string, maxBytes: number): string {
  let bytes: Buffer;
  try {
    const stats = statSync(path);
    const { size } = stats;
    if (size > maxBytes) throw new Error(`it is ${formatBytes(size)}, and the limit is ${formatBytes(maxBytes)}`);
    bytes = stats.isFile() || stats.isDirectory() ? readFileSync(path) : readStart(path, maxBytes + 1);
    // A pipe has no size to check first, and may never end.
    if (bytes.length > maxBytes) throw new Error(`it is longer than the limit of ${formatBytes(maxBytes)}`);
  } catch (error) {
    throw new UserError(`Cannot read ${what} ${path}: ${reasonOf(error)}.`);
  }
  return decodeText(bytes);
}

/** `length` bytes of a file from `offset`, or fewer where it ends first. */
export function readPart(path: string, offset: number, length: number): Buffer {
  const file = openSync(path, 'r');
  try {
    const bytes = Buffer.alloc(Math.max(0, Math.min(length, statSync(path).size - offset)));
    return bytes.subarray(0, bytes.length && readSync(file, bytes, 0, bytes.length, offset));
  } finally {
    closeSync(file);
  }
}

/** At most `maxBytes` from the start of a file or a pipe. */
export function readStart(path: string, maxBytes: number): Buffer {
  const file = openSync(path, 'r');
  try {
    const bytes = Buffer.allocUnsafe(maxBytes);
    let length = 0;
    for (let count = -1; count !== 0 && length < maxBytes; length += count)
      count = readSync(file, bytes, length, maxBytes - length, null);
    return bytes.subarray(0, length);
  } finally {
    closeSync(file);
  }
}

/** A DataView reads numbers several times as fast as a Buffer. */
export function viewOf(bytes: Buffer): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}
