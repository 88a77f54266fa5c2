import { errorCode, reasonOf, UserError } from '../errors.js';
import { checkJunitSize, MAX_JUNIT_BYTES, parseJunit } from '../junit/read.js';
import { decodeText } from '../text/read.js';
import { type Bytes, decodeLog, isBinary, openInput } from './input.js';
import { scanJunit, unwrapXml } from './junit.js';
import { LogScanner } from './log.js';
import type { ScannedFile } from './result.js';
import type { Lists } from './tally.js';

export interface FileScan extends Pick<ScannedFile, 'file' | 'format' | 'sizeBytes'> {
  lists: Lists;
  problems: string[];
}

const XML_ROOT =
  /^\s*(?:<\?[^>]*>\s*|<!--(?:(?!-->).)*-->\s*|<!DOCTYPE[^>[]*(?:\[[^\]]*\]\s*)?>\s*)*<(?:\w+:)?([\w.-]+)/s;

/** Scans one file by its content, not its name. What goes wrong is listed, and what was read until then still counts. */
export async function scanFile(path: string): Promise<FileScan> {
  const scanner = new LogScanner();
  const scan: Omit<FileScan, 'lists'> = { file: path, format: 'log', sizeBytes: 0, problems: [] };
  const shown = path === '-' ? 'standard input' : path;
  try {
    const input = await openInput(path);
    const { head } = input;
    let bytes = countBytes(input.bytes, scan);
    const start = decodeText(head).trimStart();
    const root = XML_ROOT.exec(start)?.[1];
    const isXml = start.startsWith('<?xml') || /\.xml(?:\.gz)?$/i.test(path);
    if (/^test(?:suites?|case)$/i.test(root ?? '') || (isXml && root === undefined)) {
      scan.format = 'junit';
      const chunks = await readUpTo(bytes, MAX_JUNIT_BYTES);
      try {
        checkJunitSize(scan.sizeBytes, shown);
        return { ...scan, lists: scanJunit(parseJunit(decodeText(Buffer.concat(chunks)), shown)) };
      } catch (error) {
        if (!(error instanceof UserError)) throw error;
        scan.problems.push(`${error.message} It was searched as plain text.`);
        bytes = prepend(chunks, bytes);
      }
    } else if (isBinary(head)) scan.problems.push(`Cannot read ${shown}: it is not a text file.`);
    const text = decodeLog(head, bytes);
    for await (const chunk of isXml || scan.format === 'junit' ? unwrapXml(text) : text) scanner.push(chunk);
  } catch (error) {
    const code = errorCode(error) ?? '';
    const reason = code.startsWith('Z_') ? `its gzip data is cut off or damaged (${reasonOf(error)})` : reasonOf(error);
    const advice = code === 'EISDIR' ? ` To scan the files in it, give "${path.replace(/[\\/]+$/, '')}/**".` : '';
    scan.problems.push(`Cannot read ${shown}: ${reason}.${advice}`);
  }
  return { ...scan, lists: scanner.finish() };
}

async function* countBytes(bytes: Bytes, scan: { sizeBytes: number }): AsyncGenerator<Buffer> {
  for await (const chunk of bytes) {
    scan.sizeBytes += chunk.length;
    yield chunk;
  }
}

/** Stops just past `maxBytes`, and leaves the rest to be read. */
async function readUpTo(bytes: AsyncGenerator<Buffer>, maxBytes: number): Promise<Buffer[]> {
  const chunks: Buffer[] = [];
  for (let size = 0; size <= maxBytes; ) {
    const next = await bytes.next();
    if (next.done) break;
    chunks.push(next.value);
    size += next.value.length;
  }
  return chunks;
}

async function* prepend(chunks: Buffer[], bytes: Bytes): AsyncGenerator<Buffer> {
  for (let chunk = chunks.shift(); chunk; chunk = chunks.shift()) yield chunk;
  yield* bytes;
}
