import { basename } from 'node:path';
import { RunFolder } from '../folder/folder.js';
import { printPlan } from '../plan/print.js';
import { renderBugReport } from '../repro/bug-report.js';
import { gatherAttachments, keepListedVariables, packBundle, readCaseFiles } from '../repro/bundle.js';
import { conclude } from '../repro/conclude.js';
import { type Inquiry, investigate } from '../repro/investigate.js';
import { readLog } from '../repro/redact/files.js';
import { findIdentity } from '../repro/redact/identity.js';
import { hideIn, hiderFor } from '../repro/redact/text.js';
import { REPRO_FILES, type ReproProgress, type ReproResult } from '../repro/result.js';
import { type Overrides, setStage } from '../repro/stage.js';
import { chooseCase, readSubject, type Subject } from '../repro/subject.js';
import { checkNativeChoice, type RunOptions } from '../run/options.js';
import { readBytes, readDurationMs } from '../run/values.js';
import { inScratch } from '../scratch.js';
import { openRun } from './report.js';

/** Each is the flag of the same name. Those that `run` has too replace the run's own setting. */
export type ReproOptions = Pick<RunOptions, 'case' | 'stallTimeout' | 'floor' | 'driver' | 'simulate' | 'probe'> & {
  budget?: number | string | undefined;
  keepPrivate?: boolean | undefined;
  /** Aborting keeps the smallest plan so far, and writes the files. */
  signal?: AbortSignal | undefined;
  onProgress?: ((progress: ReproProgress) => void) | undefined;
};

const DEFAULT_BUDGET_MS = 300_000;

/** Shrinks a failure of the run in `path`, and writes `repro/` and `repro.zip` there. Throws a UserError if none failed. */
export async function repro(path: string, options: ReproOptions = {}): Promise<ReproResult> {
  const { stallTimeout, floor } = options;
  const budgetMs = checkBudget(options.budget);
  const overrides: Overrides = {
    ...checkNativeChoice(options),
    stallTimeoutMs: stallTimeout === undefined ? undefined : readDurationMs('stall-timeout', stallTimeout),
    floorBytes: floor === undefined ? undefined : readBytes('floor', floor),
  };
  const record = keepListedVariables(openRun(path));
  const subject = readSubject(record, chooseCase(record, [options.case ?? []].flat()));
  return inScratch('repro', async (scratch) => {
    const folder = RunFolder.open(record.folder);
    try {
      return await reproduce(subject, folder, { ...options, overrides, budgetMs, scratch });
    } finally {
      folder.close();
    }
  });
}

export function checkBudget(budget: ReproOptions['budget']): number {
  return budget === undefined ? DEFAULT_BUDGET_MS : readDurationMs('budget', budget);
}

type Work = ReproOptions & { overrides: Overrides; budgetMs: number; scratch: string };

async function reproduce(subject: Subject, folder: RunFolder, work: Work): Promise<ReproResult> {
  const { overrides, budgetMs, scratch, signal, onProgress = () => {} } = work;
  const { record, failed } = subject;
  const startedMs = performance.now();
  onProgress({ type: 'preparing', case: failed.id });
  const stage = await setStage(subject, overrides, scratch, signal);
  for (const name of Object.values(REPRO_FILES)) folder.claim(name);
  // If this is killed halfway, an earlier reproducer must not pass for its result.
  for (const name of Object.values(REPRO_FILES)) folder.remove(name);

  const caseFiles = readCaseFiles(record, failed);
  const logs = caseFiles.filter(({ name }) => name.endsWith('.log')).map(({ bytes }) => readLog(Buffer.from(bytes)));
  const telling = [JSON.stringify({ ...record, cases: [failed] }), stage.native?.buildLog ?? '', ...logs];
  const identity = work.keepPrivate ? undefined : findIdentity(record, telling);
  const hide = identity ? hiderFor(identity) : (text: string): string => text;

  const inquiry: Inquiry = { subject, stage, scratch, budgetMs, signal, onProgress, hide };
  const findings = await investigate(inquiry);
  const { entries, leftOut } = gatherAttachments(inquiry, findings, caseFiles, identity);
  const concluded = conclude(inquiry, findings);
  const result: ReproResult = {
    ...concluded,
    notes: [...concluded.notes, ...leftOut],
    redacted: identity !== undefined,
    durationMs: Math.round(performance.now() - startedMs),
  };
  const shared = { ...hideIn(result, hide), runId: result.runId };
  const texts: [string, string][] = [
    [REPRO_FILES.source, findings.source],
    [REPRO_FILES.plan, printPlan(findings.shrunk.plan)],
    [REPRO_FILES.report, renderBugReport(shared, findings, inquiry)],
    [REPRO_FILES.result, `${JSON.stringify(shared, null, 2)}\n`],
  ];
  for (const [name, text] of texts) folder.write(name, text);
  const own = texts.map(([name, text]) => ({ name: basename(name), bytes: Buffer.from(text) }));
  folder.write(REPRO_FILES.zip, packBundle([...own, ...entries]));
  return result;
}
