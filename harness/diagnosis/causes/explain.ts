import type { Explanation } from '../../record/findings.js';
import type { CaseRecord, ObservedRun } from '../../record/schema.js';
import { joinWords } from '../../text/format.js';
import { checkAddressSpace, checkAddressSpaceLimit, checkMapCount } from './address-space.js';
import type { Answer, Check } from './assessment.js';
import { stateCause, textsOf } from './assessment.js';
import { checkDescriptors } from './descriptors.js';
import { explainImposed } from './imposed.js';
import { explainKill } from './killed.js';
import {
  checkCommitLimit,
  checkContainerLimit,
  checkDeviceMemory,
  checkHostMemory,
  checkSharedGpuBudget,
  checkWslLimit,
} from './memory.js';
import { checkDeferredRelease, checkPerCallCeiling, checkPoolCap, checkRequestSize } from './request.js';
import { ranOut, readScene, type Scene, worked } from './scene.js';
import { explainUntraced } from './untraced.js';

/** When several blame their resource, the first that is shown wins, else the first that is likely. */
const CHECKS: readonly Check[] = [
  checkRequestSize,
  checkDeferredRelease,
  checkPoolCap,
  checkAddressSpaceLimit,
  checkAddressSpace,
  checkMapCount,
  checkDescriptors,
  checkContainerLimit,
  checkHostMemory,
  checkCommitLimit,
  checkDeviceMemory,
  checkSharedGpuBudget,
  checkPerCallCeiling,
  checkWslLimit,
];

/** The cause of an OOM, or of a kill that memory explains. Undefined for any other case. */
export function explainCase(
  result: CaseRecord,
  { environment }: Pick<ObservedRun, 'environment'>,
): Explanation | undefined {
  if (result.outcome === 'killed') return explainKill(result);
  if (result.outcome !== 'oom') return undefined;

  const scene = readScene(result, environment);
  const imposed = explainImposed(scene);
  if (imposed) return imposed;
  const assessments = CHECKS.flatMap((check) => check(scene) ?? []);
  // The counters were read before the retry. If that worked, whatever they show was not in the call's way.
  const blamed = worked(scene, 'retry') ? [] : assessments.filter((assessment) => assessment.kind === 'blamed');
  const winner = blamed.find(({ certainty }) => certainty === 'shown') ?? blamed[0];
  const others = assessments.filter((assessment) => assessment !== winner);
  const ruledOut = textsOf(others, 'clear');
  const suspects = textsOf(others, 'tight', 'blamed');
  const cutShortAt = result.evidence?.cutShortAt;
  const unchecked = [
    ...suspects.map((text) => `${text}: too close to rule out`),
    ...textsOf(others, 'unknown'),
    ...(cutShortAt ? [`whatever comes after ${cutShortAt} (it hung or crashed)`] : []),
  ];
  if (result.program?.oom && result.program.oom.source !== 'trace')
    return explainUntraced(scene, winner, others, unchecked);
  return { ...(winner ? stateCause(winner) : admitUnexplained(scene, ruledOut, suspects)), ruledOut, unchecked };
}

function admitUnexplained(scene: Scene, ruledOut: readonly string[], suspects: readonly string[]): Answer {
  const unexplained = (finding: string, remedy: string, suspectsDriver?: true): Answer => ({
    cause: 'unexplained',
    certainty: 'none',
    summary: `Unexplained. ${finding}${describeRetries(scene)}`,
    remedy,
    suspectsDriver,
  });
  if (suspects.length > 0) {
    return unexplained(
      `No resource is shown to have run out, but ${joinWords(suspects)} can't be ruled out.`,
      'Give those more room and run again. If it still fails, suspect the driver, and file the reproducer.',
      true,
    );
  }
  if (ruledOut.length === 0 || Object.keys(scene.now).length === 0) {
    return unexplained('No counters could be read at the failure.', 'Run it again to collect the evidence.');
  }
  return unexplained(
    'Every resource that was checked has room.',
    'Suspect the driver: try another version, and file the reproducer.',
    true,
  );
}

function describeRetries(scene: Scene): string {
  if (worked(scene, 'retry')) return ' The same call worked when it was tried again.';
  if (!ranOut(scene, 'retry')) return '';
  if (worked(scene, 'after-synchronize')) return ' The same call failed again at once, and worked later.';
  return ` The same call failed again${ranOut(scene, 'after-synchronize') ? ', also after a synchronize' : ''}.`;
}
