// The tests of a case, whoever reported them.
import type { Evidence } from '../record/evidence.js';
import type { ProgramRecord, Test } from '../record/program.js';
import type { TextOom } from '../scan/result.js';

export type SuiteTest = Omit<Test, 'oom'> & {
  /** The OOM that one of its failures names. */
  named?: {
    oom: TextOom;
    phase?: Test['phase'];
    /** Read before its teardown. */
    evidence?: Evidence | undefined;
  };
};

const MOST_LISTED = 5000;
const MOST_MESSAGE_LENGTH = 1000;

/** `ooms` are the tests that failed of an OOM. */
export function recordTests(tests: readonly SuiteTest[], ooms: ReadonlySet<SuiteTest>): ProgramRecord['tests'] {
  const having = (wanted: Test['outcome']): SuiteTest[] => tests.filter(({ outcome }) => outcome === wanted);
  const [failed, skipped, passed] = [having('failed'), having('skipped'), having('passed')];
  const kept = new Set([...failed, ...skipped, ...passed].slice(0, MOST_LISTED));
  const listed = tests
    .filter((test) => kept.has(test))
    .map((test): Test => {
      const { name, phase, outcome, durationMs, message } = test;
      return {
        name: name.slice(0, MOST_MESSAGE_LENGTH),
        outcome,
        durationMs: Math.round(durationMs),
        ...(outcome === 'failed' && phase && { phase }),
        ...(message && { message: message.slice(0, MOST_MESSAGE_LENGTH) }),
        ...(ooms.has(test) && { oom: true }),
      };
    });
  return { passed: passed.length, failed: failed.length, skipped: skipped.length, listed };
}
