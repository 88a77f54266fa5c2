import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';

/** A folder that lasts for one test file, and a way to put files in it. */
export function useFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'pinprobe-scan-'));
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  function save(name, content) {
    writeFileSync(join(folder, name), content);
    return join(folder, name);
  }
  return { folder, save };
}
