// What `doctor` finds.
import type { Environment } from './environment.js';

export type Advice = { topic: string; text: string };

export type Checkup = {
  /** Whether `run` could run cases here. */
  ready: boolean;
  simulated: boolean;
  environment: Environment;
  /** What stops a run. */
  problems: string[];
  /** What could cause an OOM or a skip. */
  advice: Advice[];
};
