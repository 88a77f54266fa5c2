import type { Cause } from '../../record/findings.js';
import type { Scene } from './scene.js';

export type Blame = {
  kind: 'blamed';
  cause: Exclude<Cause, 'unexplained'>;
  certainty: 'shown' | 'likely';
  /** `address space exhausted` */
  headline: string;
  /** The figures, as sentences. */
  proof: string;
  remedy: string;
  /** The resource and its figures, for when another cause wins. */
  text: string;
};

/** What one check makes of one resource. `tight` is too near its limit to rule out, and not shown to be the cause. */
export type Verdict = Blame | { kind: 'clear' | 'tight' | 'unknown'; text: string };

/** Gives undefined when the resource does not exist here, or has no bearing on the call. */
export type Check = (scene: Scene) => Verdict | undefined;

export function blame(sure: boolean, details: Omit<Blame, 'kind' | 'certainty'>): Blame {
  return { kind: 'blamed', certainty: sure ? 'shown' : 'likely', ...details };
}

export function clear(text: string): Verdict {
  return { kind: 'clear', text };
}

export function tight(text: string): Verdict {
  return { kind: 'tight', text };
}

export function unknown(resource: string, reason = 'no reading'): Verdict {
  return { kind: 'unknown', text: `${resource} (${reason})` };
}
