import { existsSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type * as z from 'zod';
import { UserError } from '../errors.js';
import { type ObservedRun, observedSchema, type RunRecord, SCHEMA_VERSION } from '../record/schema.js';
import { parseJson } from '../text/json.js';
import { readText } from '../text/read.js';
import { findContradiction } from './contradiction.js';
import { RECORD_FILE } from './layout.js';

export const MAX_RECORD_BYTES = 256 << 20;
const CASES_A_PIECE = 16;

/** Indented, but with each case on one line: a large run stays small, and `grep` finds a case whole. */
export function* recordPieces({ cases, ...rest }: RunRecord): Generator<string> {
  yield `${JSON.stringify(rest, null, 2).slice(0, -2)},\n  "cases": [`;
  for (let start = 0; start < cases.length; start += CASES_A_PIECE) {
    const lines = cases.slice(start, start + CASES_A_PIECE).map((result) => `\n    ${JSON.stringify(result)}`);
    yield `${start > 0 ? ',' : ''}${lines.join(',')}`;
  }
  yield '\n  ]\n}\n';
}

export function formatRecord(record: RunRecord): string {
  return [...recordPieces(record)].join('');
}

/** People name a run by its folder or by its `run.json`. */
export function runFolderOf(path: string): string {
  return basename(path) === RECORD_FILE && statSync(path, { throwIfNoEntry: false })?.isFile() ? dirname(path) : path;
}

export function readRecordFile(folder: string): ObservedRun {
  const path = join(folder, RECORD_FILE);
  if (!existsSync(path)) {
    throw new UserError(
      `${folder} is not a run folder: ${existsSync(folder) ? `it has no ${RECORD_FILE}` : 'it does not exist'}.`,
    );
  }
  const data = parseJson(readText(path, 'the run record', MAX_RECORD_BYTES), path);
  const version = (data as { schemaVersion?: unknown } | null)?.schemaVersion;
  if (typeof version === 'number' && version > SCHEMA_VERSION) {
    throw new UserError(
      `${path} has schema version ${version}, and this pinprobe reads up to ${SCHEMA_VERSION}. Update pinprobe.`,
    );
  }
  const run = validate(observedSchema, data, path);
  const contradiction = findContradiction(run, data as object);
  if (contradiction) throw new UserError(`${path} is damaged: ${contradiction}.`);
  return run;
}

function validate<Schema extends z.ZodType>(schema: Schema, data: unknown, path: string): z.infer<Schema> {
  const parsed = schema.safeParse(data);
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  throw new UserError(
    `${path} is damaged, or not pinprobe's: ${issue?.path.join('.') || 'the top level'}: ${issue?.message}.`,
  );
}
