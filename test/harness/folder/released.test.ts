// Run folders as each format version wrote them. They are never edited, and must always open.
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { FORMAT_VERSION, readJournal } from '../../../harness/journal/read.js';
import { SCHEMA_VERSION } from '../../../harness/record/schema.js';
import { pinprobe, readRecord, scratch, simulate } from '../../support/cli.js';

const ROOT = 'test/fixtures/runs';
const VERSIONS = readdirSync(ROOT);
const OOM_CASE = 'cases/per-thread-revoke-trim-reset-fresh';

test("today's versions have a fixture", () => {
  expect(VERSIONS.map((version) => readRecord(join(ROOT, version, 'finished')).schemaVersion)).toContain(
    SCHEMA_VERSION,
  );
  const journals = VERSIONS.map((version) => readFileSync(join(ROOT, version, 'finished', OOM_CASE, 'journal.bin')));
  expect(journals.map((bytes) => bytes.readUInt32LE(8))).toContain(FORMAT_VERSION);
});

describe.each(VERSIONS)('a run folder of %s', (version) => {
  function copyOf(name) {
    const folder = scratch();
    cpSync(join(ROOT, version, name), folder, { recursive: true });
    return folder;
  }
  const observed = ({ cases }) => cases.map(({ explanation: _concluded, ...rest }) => rest);

  test('opens with every observation kept', async () => {
    const folder = copyOf('finished');
    const before = readRecord(folder);
    expect((await pinprobe(['report', folder])).exitCode).toBe(1);
    const after = readRecord(folder);
    expect(after.cases.map(({ outcome }) => outcome)).toEqual(['passed', 'oom', 'crashed']);
    expect(observed(after)).toMatchObject(observed(before));
    expect(after).toMatchObject({
      environment: before.environment,
      settings: before.settings,
      firstOom: before.firstOom,
    });
  });

  test('has a journal that reads whole, and a plan that still runs and shrinks', async () => {
    const folder = copyOf('finished');
    const journal = readJournal(join(folder, OOM_CASE, 'journal.bin'));
    expect(journal).toMatchObject({
      damage: undefined,
      cyclesCompleted: 3,
      failure: { record: { api: 'cuMemPoolCreate', status: 2 } },
    });
    expect((await simulate('', ['--plan', join(folder, OOM_CASE, 'plan.txt')])).first).toMatchObject({
      outcome: 'passed',
      cyclesCompleted: 12,
    });
    expect(JSON.parse((await pinprobe(['repro', folder, '--json'])).stdout).verified).toBe('source');
  });

  test('is recovered when its harness had been killed', async () => {
    const folder = copyOf('killed');
    expect((await pinprobe(['report', folder])).exitCode).toBe(2);
    expect(readRecord(folder).cases).toMatchObject([
      { outcome: 'passed' },
      { outcome: 'incomplete', boundary: { api: 'cuMemPoolTrimTo', cycle: 4, returned: false } },
      { outcome: 'not-run' },
    ]);
  });
});
