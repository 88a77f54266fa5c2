// The words that the source's comment, the bug report and the terminal share.
import { describeCall } from '../../reports/describe/calls.js';
import { describeEnding } from '../../reports/describe/case.js';
import { endSentence } from '../../reports/text/clean.js';
import type { Tally } from '../diagnosis/statistics.js';
import { instructionsOf, type Plan } from '../plan/plan.js';
import type { CaseRecord, RunRecord } from '../record/schema.js';
import { countOf, formatCount } from '../record/vocabulary.js';
import type { Need, PlanSize } from './result.js';

/** The failure where it was last seen: in a try of the final plan if it recurred, else in the run. */
export type Sighting = {
  /** The run, with the machine on which `result` was seen. */
  record: RunRecord;
  result: CaseRecord;
  original: CaseRecord;
  recurred: boolean;
  /** What the program's environment needs besides the machine's own. */
  variables: Record<string, string>;
};

export const EXPECTED = 'Every call succeeds and every value is right. The program prints "Passed." and exits 0.';

export const NEED_WORDS: Record<Need, string> = {
  fails: 'the failure shows here',
  necessary: 'the failure goes away without it',
  supports: 'later steps need it',
  untested: 'not tested',
};

export function describeObserved(result: CaseRecord): string {
  const { boundary, outcome, message } = result;
  const when = boundary?.cycle === null || !boundary ? '' : `, in cycle ${boundary.cycle}`;
  if (boundary?.status) return endSentence(`${describeCall({ ...boundary, statusText: undefined })}${when}`);
  const ending = endSentence(describeEnding(result));
  // The probe's own words name the plan's line, and a limit of the harness.
  const detail = outcome === 'hung' ? undefined : message?.replace(/^Plan line \d+/, 'A check');
  return outcome === 'mismatch' && detail ? `${detail.replace(/\.$/, '')}${when}.` : ending;
}

export function sizeOf(plan: Plan): PlanSize {
  return { steps: instructionsOf(plan).length, cycles: plan.cycles };
}

export function describeSize({ steps, cycles }: PlanSize): string {
  return `${countOf(steps, 'step')}${cycles > 0 ? ` and ${countOf(cycles, 'cycle')}` : ''}`;
}

export function describeTally({ failed, total }: Tally): string {
  return `${formatCount(failed)} of ${countOf(total, 'try', 'tries')}`;
}
