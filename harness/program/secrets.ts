// Takes secrets out of a try's files. The program's own processes write most of them, and a value can be declared a
// secret after it was written, by `::add-mask::`.

import { closeSync, openSync, readdirSync, readFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { quietly } from '../shared/errors.js';
import { readPart } from '../shared/files/read.js';
import { isTryFile, PROCESS_FILES, TRY_FILES } from '../shared/record/layout.js';
import type { Redactor } from '../shared/secrets/redactor.js';
import { HEADER_BYTES } from './ledger/parse.js';
import { REGION_GRAIN } from './ledger/read.js';
import { checkOf, forEachRecord } from './ledger/records.js';

/** A binary file, or the names and numbers of a JSON file, can spell a shorter value by chance. */
const SHORTEST_UNMISTAKABLE = 6;
const EVENTS_PART_BYTES = 1 << 20;

type Part = { path: string; offset: number; bytes: Buffer };

/** For the files of one try. */
export class FileRedactor {
  /** By path, how much of a file of events has been searched, and how many secrets were known when that began. */
  private readonly searched = new Map<string, { length: number; knownCount: number }>();

  constructor(
    private readonly redactor: Redactor,
    private readonly folder: string,
  ) {}

  /** For pytest's events as they are read, so that a kill with no warning leaves nothing behind. */
  hideInNewEvents(part: Part): void {
    const { knownCount } = this.searched.get(part.path) ?? this.redactor;
    this.searched.set(part.path, { length: part.offset + part.bytes.length, knownCount });
    // The command may have removed the file. That shows when it has ended.
    quietly(() => this.hideInPart(part, SHORTEST_UNMISTAKABLE));
  }

  /** Only pinprobe's own files. What the program itself put in the folder is not ours to change. */
  hideInAll(): void {
    // A later command may have removed an earlier case's folder.
    for (const file of quietly(() => readdirSync(this.folder, { withFileTypes: true })) ?? []) {
      // These hold no text of the program's, and on Windows a process that still runs keeps its lock from being read.
      const isTextless =
        file.name === TRY_FILES.calls ||
        [PROCESS_FILES.lock, PROCESS_FILES.progress].some((names) => names.test(file.name));
      if (!file.isFile() || !isTryFile(file.name) || isTextless) continue;
      if (PROCESS_FILES.tests.test(file.name)) this.hideInEvents(join(this.folder, file.name));
      else this.hideInWholeFile(file.name);
    }
  }

  /** A large suite writes hundreds of megabytes of them. */
  private hideInEvents(path: string): void {
    const { length = 0, knownCount } = this.searched.get(path) ?? {};
    const stillHolds = knownCount === this.redactor.knownCount && this.redactor.shortestLength >= SHORTEST_UNMISTAKABLE;
    for (let offset = stillHolds ? length : 0; ; ) {
      const read = readPart(path, offset, EVENTS_PART_BYTES);
      if (read.length === 0) return;
      const bytes = read.subarray(0, read.lastIndexOf('\n') + 1 || read.length);
      this.hideInPart({ path, offset, bytes }, 1);
      offset += bytes.length;
    }
  }

  private hideInPart({ path, offset, bytes }: Part, shortestLength: number): void {
    const hidden = this.redactor.blankOut(bytes, shortestLength);
    if (!hidden.equals(bytes)) writeChanges(path, bytes, hidden, offset);
  }

  private hideInWholeFile(name: string): void {
    const path = join(this.folder, name);
    const before = readFileSync(path);
    const after = this.redactor.blankOut(before, name.endsWith('.bin') ? SHORTEST_UNMISTAKABLE : 1);
    if (after.equals(before)) return;
    if (PROCESS_FILES.ledger.test(name)) mendChecks(before, after);
    writeChanges(path, before, after);
  }
}

/** Gives each record of a ledger the check that fits its new text. See probe-cpp/ledger/format.h. */
function mendChecks(before: Buffer, after: Buffer): void {
  for (let region = HEADER_BYTES; region < before.length; region += REGION_GRAIN) {
    forEachRecord(before.subarray(region), (_type, at, size) => {
      after.writeInt32LE(checkOf(after, region + at, size), region + at);
      return true;
    });
  }
}

/** Nothing else is written, since a process that still runs may be adding to the file. */
function writeChanges(path: string, before: Buffer, after: Buffer, offset = 0): void {
  const file = openSync(path, 'r+');
  try {
    for (let start = 0, end = 0; start < before.length; start = ++end) {
      while (before[end] !== after[end]) end++;
      if (end > start) writeSync(file, after, start, end - start, offset + start);
    }
  } finally {
    closeSync(file);
  }
}
