import { renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { errorCode, reasonOf, UserError } from '../errors.js';

const HELD_BY_ANOTHER = ['EPERM', 'EBUSY', 'EACCES'];
const PATIENCE_MS = 2000;

export function temporaryName(path: string): string {
  return join(dirname(path), `.${basename(path)}.pinprobe-tmp`);
}

/** A reader sees the old content or the new, never a part of either. */
export function replaceFile(path: string, content: string | Uint8Array): void {
  const temporary = temporaryName(path);
  try {
    writeFileSync(temporary, content);
    whenReleased(() => renameSync(temporary, path));
  } catch (error) {
    try {
      rmSync(temporary, { force: true });
    } catch {
      // The first error is the one to report.
    }
    throw new UserError(`Cannot write ${path}: ${reasonOf(error)}.`);
  }
}

/** On Windows a virus scanner or an indexer holds a new file for a moment, and it can be neither replaced nor removed. */
export function whenReleased(action: () => void): void {
  for (let waitedMs = 0, pauseMs = 5; ; waitedMs += pauseMs, pauseMs = Math.min(2 * pauseMs, 200)) {
    try {
      action();
      return;
    } catch (error) {
      const held = process.platform === 'win32' && HELD_BY_ANOTHER.includes(errorCode(error) ?? '');
      if (!held || waitedMs >= PATIENCE_MS) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, pauseMs);
    }
  }
}
