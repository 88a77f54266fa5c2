import type { Tally } from '../diagnosis/statistics.js';
import type { Symptom } from '../shrink/symptom.js';

/** What `repro` did: `repro/result.json`, and what `--json` prints. */
export type ReproResult = {
  runId: string;
  case: string;
  failure: Symptom;
  /** `source`: repro.cpp was compiled, and failed in the same way. `plan`: only the probe showed it. */
  verified: 'source' | 'plan' | 'none';
  /** That, in whole sentences, with the counts or the reason. */
  verdict: string;
  simulated: boolean;
  cancelled: boolean;
  /** Every edit was tried: no single step can be dropped. */
  minimal: boolean;
  before: PlanSize;
  after: PlanSize;
  /** Fresh processes that failed in the same way: of the plan as it ran, of the final plan, and of repro.cpp. */
  tries: { original: Tally; plan: Tally; source: Tally };
  /** The final plan's steps, and why each is still there. */
  steps: { step: string; need: Need }[];
  /** How repro.cpp was built, if it was. */
  build: { compiler: string; header: 'toolkit' | 'stand-in' } | null;
  /** What differs from the run, or was left out. */
  notes: string[];
  redacted: boolean;
  durationMs: number;
  /** Relative to the run folder. */
  files: typeof REPRO_FILES;
};

export type PlanSize = { steps: number; cycles: number };

/**
 * - `fails`: the failure shows here.
 * - `necessary`: without it, the plan passed or failed in another way.
 * - `supports`: the failing step cannot run without it.
 * - `untested`: the shrinking stopped first.
 */
export type Need = 'fails' | 'necessary' | 'supports' | 'untested';

export type ReproProgress =
  | { type: 'preparing'; case: string }
  | { type: 'trying'; stage: 'confirming' | 'shrinking' | 'measuring' | 'verifying'; tryNumber: number; size: PlanSize }
  | { type: 'smaller'; size: PlanSize }
  | { type: 'compiling' };

export const REPRO_FILES = {
  source: 'repro/repro.cpp',
  plan: 'repro/plan.txt',
  report: 'repro/bug-report.md',
  result: 'repro/result.json',
  zip: 'repro.zip',
} as const;
