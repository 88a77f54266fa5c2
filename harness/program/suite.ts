// The tests of a case, whoever reported them, in a size that the record can hold.
import type { ReportedTest, Suite } from '../record/facts.js';

const MOST_LISTED = 5000;
const MOST_MESSAGE_LENGTH = 1000;

export function summarizeSuite(tests: readonly ReportedTest[]): Suite {
  const having = (wanted: ReportedTest['outcome']): ReportedTest[] => tests.filter(({ outcome }) => outcome === wanted);
  const [failed, skipped, passed] = [having('failed'), having('skipped'), having('passed')];
  const ooms = failed.filter(({ named }) => named);
  const kept = new Set([...new Set([...ooms, ...failed, ...skipped, ...passed])].slice(0, MOST_LISTED));
  const listed = tests
    .filter((test) => kept.has(test))
    .map(({ name, phase, outcome, durationMs, message, named }) => ({
      name: name.slice(0, MOST_MESSAGE_LENGTH),
      outcome,
      durationMs: Math.round(durationMs),
      ...(outcome === 'failed' && phase && { phase }),
      ...(message && { message: message.trimStart().slice(0, MOST_MESSAGE_LENGTH) }),
      ...(named && { named }),
    }));
  const unlistedOoms = Math.max(0, ooms.length - MOST_LISTED);
  return { passed: passed.length, failed: failed.length, skipped: skipped.length, listed, unlistedOoms };
}
