import type { Cause } from '../record/findings.js';
import type { CaseRecord } from '../record/schema.js';
import type { Outcome } from '../record/vocabulary.js';

/** What makes two failures the same one. */
export type Symptom = {
  outcome: Outcome;
  api: string | null;
  status: number | null;
  /** Only for an OOM. `unexplained` counts too: a plan that merely overfills its pool is not the same fault. */
  cause: Cause | null;
  /** Which crash, or which check failed. */
  detail: string | null;
};

export function symptomOf({ outcome, boundary, explanation, crash, message }: CaseRecord): Symptom {
  return {
    outcome,
    api: boundary?.api ?? null,
    status: boundary?.status ?? null,
    cause: outcome === 'oom' ? (explanation?.cause ?? 'unexplained') : null,
    detail: outcome === 'mismatch' ? (message?.replace(/\d+/g, 'N') ?? null) : (crash?.code ?? null),
  };
}
