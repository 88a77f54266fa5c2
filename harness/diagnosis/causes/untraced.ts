import type { Explanation } from '../../record/findings.js';
import { formatBytes } from '../../text/format.js';
import { adviseOnCupti } from '../program/cupti.js';
import type { Assessment, Suspicion } from './assessment.js';
import { stateCause, textsOf } from './assessment.js';
import type { Scene } from './scene.js';

/**
 * An OOM that only a log tells of has no arguments, and its counters were read later, if at all. A resource may have
 * been given back by then, so nothing is ruled out and nothing is shown.
 */
export function explainUntraced(
  scene: Scene,
  winner: Suspicion | undefined,
  others: readonly Assessment[],
  unchecked: string[],
): Explanation {
  const late = textsOf(others, 'clear').map((text) => `${text}: read after the failure`);
  if (winner)
    return { ...stateCause({ ...winner, certainty: 'likely' }), ruledOut: [], unchecked: [...late, ...unchecked] };
  // An uncapped pool reserves hundreds of GiB, and what the failed test held may have gone back already.
  const { addressSpaceUsed: used = 0, addressSpaceTotal: total = Infinity } = scene.now;
  if (scene.kind === 'pool-create' && used > 0.9 * total) {
    return {
      cause: 'address-space',
      certainty: 'likely',
      summary: `Likely: address space exhausted. ${formatBytes(used)} of ${formatBytes(total)} was still reserved just after ${scene.api} failed.`,
      ruledOut: [],
      unchecked: late,
      remedy: 'Set maxSize on pools, or destroy them. With tracing on, pinprobe counts them.',
    };
  }
  return {
    cause: 'unexplained',
    certainty: 'none',
    summary: 'Unexplained. This OOM was not traced, so the call and the counters at that moment are not known in full.',
    ruledOut: [],
    unchecked: late,
    remedy: chooseRemedy(scene),
  };
}

function chooseRemedy({ api, result: { program, facts } }: Scene): string {
  const situation = api === 'cuInit' ? api : (program?.tracing ?? '');
  const cupti = situation === 'unavailable' && facts && adviseOnCupti(facts);
  if (cupti) return `${cupti}. Then run it again.`;
  return REMEDIES[situation] ?? 'The driver may not have been the one to refuse: look at the error itself.';
}

const REMEDIES: Record<string, string> = {
  cuInit: 'The driver could not start, and that is never traced. Run `pinprobe doctor` under the same limits.',
  off: 'Run it again with tracing on.',
  unavailable: 'Make tracing work, as the warning says, and run it again.',
  memory:
    'No memory call of the driver failed with it. Run it again with --trace all, or look for a limit in the program itself.',
};
