import {
  appendFileSync,
  existsSync,
  lstatSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmdirSync,
  rmSync,
} from 'node:fs';
import { basename, dirname, join, relative, sep } from 'node:path';
import { reasonOf, UserError } from '../errors.js';
import { type Content, makeFolder, replaceFile, replaceFiles, temporaryName, whenReleased } from '../files/atomic.js';
import { readText } from '../files/read.js';
import { isTryFile, MANIFEST_FILE, RECORD_FILE, REPORT_FILES } from '../record/layout.js';
import { lockFolder } from './lock.js';

/** A manifest may come from a downloaded artifact, so no entry can climb out of the folder. */
const SAFE_ENTRY = /^\w[\w.-]*(?:\/\w[\w.-]*)*\/?$/;
const MAX_MANIFEST_BYTES = 64 << 20;
const ALWAYS_WRITTEN = [RECORD_FILE, ...Object.values(REPORT_FILES)];

/**
 * An output folder, locked, and the list of what is ours in it. Names are relative, with `/`. An entry that ends in
 * `/` is a process's folder: only the files that a process leaves there are ours.
 */
export class RunFolder {
  private constructor(
    readonly path: string,
    private readonly ours: Set<string>,
    readonly close: () => void,
  ) {}

  /** For a new run: removes what an earlier one left, so that none of it can pass for new. Never its own `input`. */
  static start(path: string, input?: string): RunFolder {
    const folder = RunFolder.open(path);
    try {
      for (const name of ALWAYS_WRITTEN) folder.refuseForeign(name);
      if (input !== undefined) folder.refuseToRemove(input);
      // The verdicts go first, in case we are killed halfway.
      for (const name of new Set([...ALWAYS_WRITTEN, ...folder.ours])) folder.remove(name);
      folder.ours.clear();
      replaceFile(join(path, MANIFEST_FILE), '');
      return folder;
    } catch (error) {
      folder.close();
      throw unusable(path, error);
    }
  }

  /** For more work on the run that the folder holds. */
  static open(path: string): RunFolder {
    let unlock: (() => void) | undefined;
    try {
      makeFolder(path);
      // The lock comes first: until then, another run can still add to the manifest.
      unlock = lockFolder(path);
      return new RunFolder(path, new Set(readManifest(path) ?? adopt(path)), unlock);
    } catch (error) {
      unlock?.();
      throw unusable(path, error);
    }
  }

  /** Marks a file or a process's folder as ours, before it is written, and returns its path. */
  claim(name: string): string {
    const path = join(this.path, name);
    if (this.ours.has(name)) return path;
    this.refuseForeign(name);
    try {
      appendFileSync(join(this.path, MANIFEST_FILE), `${name}\n`);
      makeFolder(name.endsWith('/') ? path : dirname(path));
    } catch (error) {
      throw unusable(this.path, error);
    }
    this.ours.add(name);
    return path;
  }

  write(name: string, content: Content): void {
    this.writeAll({ [name]: content });
  }

  /** Replaces all of these files, in this order, or none of them. */
  writeAll(contents: Record<string, Content>): void {
    const files = Object.entries(contents).map(([name, content]) => [this.claim(name), content] as const);
    for (const [path] of files) makeFolder(dirname(path));
    replaceFiles(files);
  }

  /** Removes an entry if it is ours, then the folders that this leaves empty. */
  remove(name: string): void {
    if (!this.ours.has(name) || this.crossesLink(name)) return;
    for (const file of this.filesOf(name)) {
      whenReleased(() => rmSync(file, { force: true }));
      rmSync(temporaryName(file), { force: true });
    }
    try {
      for (let folder = dirname(`${name}_`); folder !== '.'; folder = dirname(folder))
        rmdirSync(join(this.path, folder));
    } catch {
      // It still holds something.
    }
  }

  private filesOf(name: string): string[] {
    const path = join(this.path, name);
    if (!existsSync(path)) return [];
    if (!name.endsWith('/')) return [path];
    return readdirSync(path)
      .filter((file) => isTryFile(file))
      .map((file) => join(path, file));
  }

  private crossesLink(name: string): boolean {
    const folder = dirname(name.endsWith('/') ? `${name}_` : name);
    if (folder === '.') return false;
    return (
      lstatSync(join(this.path, folder), { throwIfNoEntry: false })?.isSymbolicLink() === true ||
      this.crossesLink(folder)
    );
  }

  private refuseToRemove(input: string): void {
    const real = realpathSync.native(this.path);
    const name = existsSync(input) ? relative(real, realpathSync.native(input)).replaceAll(sep, '/') : '';
    if (this.ours.has(name) || (this.ours.has(`${dirname(name)}/`) && isTryFile(basename(name))))
      throw new UserError(
        `${input} belongs to the run in ${this.path}, which a new run there would remove. Choose another --out.`,
      );
  }

  private refuseForeign(name: string): void {
    const [file] = this.ours.has(name) ? [] : this.filesOf(name);
    if (file)
      throw new UserError(
        `${file} is not from a pinprobe run, and would be replaced. Move it, or choose another --out.`,
      );
  }
}

function readManifest(folder: string): string[] | undefined {
  const path = join(folder, MANIFEST_FILE);
  if (!existsSync(path)) return undefined;
  const lines = readText(path, 'the list of files', MAX_MANIFEST_BYTES).split('\n');
  // A line that was cut off could name someone else's file, and would spoil the next line.
  if (lines.pop()) replaceFile(path, lines.map((line) => `${line}\n`).join(''));
  return lines.filter((name) => SAFE_ENTRY.test(name));
}

/** A run whose manifest was not copied with it still owns its record and reports. */
function adopt(path: string): string[] {
  const record = join(path, RECORD_FILE);
  return existsSync(record) && /"name": ?"pinprobe"/.test(readFileSync(record, 'latin1').slice(0, 500))
    ? ALWAYS_WRITTEN
    : [];
}

function unusable(path: string, error: unknown): UserError {
  return error instanceof UserError
    ? error
    : new UserError(`Cannot write to the output folder ${path}: ${reasonOf(error)}.`);
}
