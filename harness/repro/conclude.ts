// From what was found to what may be claimed.
import { describeEnding } from '../../reports/describe/case.js';
import { endSentence } from '../../reports/text/clean.js';
import { type Instruction, instructionsOf } from '../plan/plan.js';
import { printInstruction } from '../plan/print.js';
import { countOf } from '../record/vocabulary.js';
import { tallyOf } from '../shrink/measure.js';
import { symptomOf } from '../shrink/symptom.js';
import { BuildError } from '../toolchain/build.js';
import { describeTally, sizeOf } from './describe.js';
import type { Findings, Inquiry } from './investigate.js';
import { type Need, REPRO_FILES, type ReproResult } from './result.js';

export function conclude(inquiry: Inquiry, findings: Findings): Omit<ReproResult, 'redacted' | 'durationMs'> {
  const { subject, stage, signal } = inquiry;
  const { shrunk, witness, sighting, compiled, sourceTries } = findings;
  const tries = {
    original: tallyOf(shrunk.confirmation),
    plan: tallyOf(shrunk.attempts),
    source: tallyOf(sourceTries),
  };
  const verified = findVerified(findings);
  const stop = signal?.aborted ? 'It was cancelled' : 'The --budget ran out';
  const verdicts = {
    source: () => `Verified: repro.cpp was compiled, and failed in the same way in ${describeTally(tries.source)}.`,
    plan: () =>
      `Only the plan was verified: it failed in the same way in ${describeTally(tries.plan)}. ${explainSource(findings, stop)}`,
    none: () => `Unverified. ${subject.obstacle ?? (stage.ready ? explainAbsence(findings, stop) : stage.reason)}`,
  };
  const unfinished = shrunk.misled
    ? 'A smaller plan seemed to fail, but not when it was checked, so the plan is as it ran.'
    : `${stop} before every edit had been tried. This is the smallest plan so far.`;
  return {
    runId: subject.record.runId,
    case: subject.failed.id,
    failure: symptomOf(sighting.result),
    verified,
    verdict: verdicts[verified](),
    simulated: sighting.record.simulated,
    cancelled: signal?.aborted === true,
    minimal: shrunk.finished,
    before: sizeOf(subject.plan),
    after: sizeOf(shrunk.plan),
    tries,
    steps: instructionsOf(shrunk.plan).map((step) => ({ step: printInstruction(step), need: needOf(step, findings) })),
    build:
      compiled && !(compiled instanceof BuildError) ? { compiler: compiled.compiler, header: compiled.header } : null,
    notes: [...(witness && !shrunk.finished ? [unfinished] : []), ...subject.notes, ...stage.notes],
    files: REPRO_FILES,
  };
}

function findVerified({ sourceTries, witness }: Findings): ReproResult['verified'] {
  if (sourceTries.some(({ same }) => same)) return 'source';
  return witness ? 'plan' : 'none';
}

function needOf({ line }: Instruction, { shrunk, witness }: Findings): Need {
  const answer = shrunk.needs.get(line);
  if (witness?.step?.line === line) return 'fails';
  if (answer === 'invalid') return 'supports';
  return answer === 'passes' || answer === 'differs' ? 'necessary' : 'untested';
}

function explainSource({ compiled, sourceTries }: Findings, stop: string): string {
  // The advice that comes with a missing compiler is about the probe.
  if (compiled instanceof BuildError)
    return `repro.cpp was not compiled. ${endSentence(compiled.message.replace(/ (Tried|Install) .*/, ''))}`;
  const last = sourceTries.at(-1);
  if (!last) return `${stop} before repro.cpp had run.`;
  return `repro.cpp did so in ${describeTally(tallyOf(sourceTries))}: ${endSentence(last.ending)}`;
}

function explainAbsence({ shrunk: { confirmation }, sighting }: Findings, stop: string): string {
  if (confirmation.length === 0) return `${stop} before the first try had ended.`;
  const atFloor = confirmation.find(({ result }) => result.stoppedAtFloor)?.result;
  if (atFloor) return `The plan did not get as far as the failure. ${atFloor.message}`;
  const other = confirmation.find(({ result }) => result.outcome !== 'passed')?.result;
  const cause = other?.explanation ? ` (${other.explanation.cause})` : '';
  const instead = other
    ? ` The plan ended otherwise, as ${other.outcome}${cause}: ${endSentence(describeEnding(other))}`
    : '';
  if (sighting.original.program && !other)
    return `The replay of the program's memory calls passed in all of ${countOf(confirmation.length, 'try', 'tries')}, so the failure needs something that the plan lacks.`;
  return `The failure did not recur here: ${describeTally(tallyOf(confirmation))} showed it.${instead}`;
}
