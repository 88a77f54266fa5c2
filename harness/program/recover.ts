// The result of a try whose harness was killed.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { JOURNAL_FILE, readJournal } from '../journal/read.js';
import type { CaseRecord, TryResult } from '../record/schema.js';
import { LOG_FILE } from '../supervisor/log.js';
import { resultOf } from '../supervisor/outcome.js';
import { OutputScanner } from './output.js';
import { readPytestSession } from './pytest.js';
import { judgeProgram } from './result.js';
import { listTraces } from './traces.js';

/** What was started, written before it is. */
export const START_FILE = 'command.json';

const startSchema = z.object({
  command: z.array(z.string()),
  tracing: z.enum(['memory', 'all', 'off', 'unavailable']),
  warnings: z.array(z.string()),
});
export type Start = z.infer<typeof startSchema>;

/** It is never a pass: the end of the output and the JUnit files went unseen. A test that failed of an OOM stands. */
export function recoverProgram(folder: string, kind: CaseRecord['kind']): TryResult {
  const start = readStart(folder);
  if (!start) return { ...resultOf(undefined, undefined), durationMs: 0 };
  const log = existsSync(join(folder, LOG_FILE)) ? readFileSync(join(folder, LOG_FILE)) : Buffer.alloc(0);
  const output = new OutputScanner();
  output.write(log);
  const pytest = kind === 'pytest' ? readPytestSession(folder) : undefined;
  const { result } = judgeProgram({
    ...start,
    folder,
    exit: undefined,
    endedNs: undefined,
    stuckMs: undefined,
    launcherNotes: readJournal(join(folder, JOURNAL_FILE))?.notes ?? new Map(),
    outputTail: log.subarray(-2000).toString(),
    printed: output.finish(),
    wantedCupti: output.wantedCupti,
    traces: listTraces(folder),
    pytest,
    tests: pytest?.tests,
    junitProblems: [],
  });
  return { ...result, durationMs: 0 };
}

function readStart(folder: string): Start | undefined {
  try {
    return startSchema.parse(JSON.parse(readFileSync(join(folder, START_FILE), 'utf8')));
  } catch {
    return undefined;
  }
}
