import { freemem, totalmem } from 'node:os';
import { UserError } from '../errors.js';
import { type Advice, adviseOn } from '../machine/advice.js';
import { describeHost } from '../machine/host.js';
import { surveyDriver } from '../machine/survey.js';
import type { Environment } from '../record/environment.js';
import type { Observer } from '../run/conduct.js';
import { checkOptions, type RunOptions } from '../run/options.js';
import { findCompiler } from '../toolchain/compiler.js';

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

type DoctorOptions = Pick<RunOptions, 'probe' | 'driver' | 'simulate' | 'stallTimeout'> & Pick<Observer, 'signal'>;

/** What this machine supports, and its limits. It creates no CUDA context and pins nothing. */
export async function doctor({ signal, probe, driver, simulate, stallTimeout }: DoctorOptions = {}): Promise<Checkup> {
  const request = checkOptions({ probe, driver, simulate, stallTimeout });
  const environment: Environment = { ...describeHost(), counters: { ramTotal: totalmem(), ramAvailable: freemem() } };
  const problems: string[] = [];
  let simulated = request.simulate !== undefined;
  // A missing compiler is reported below, by whatever needs one.
  environment.compiler = (await findCompiler().catch(() => undefined))?.description;
  try {
    const {
      problem,
      trouble,
      simulated: ownsUp,
      ...found
    } = await surveyDriver(request, request.stallTimeoutMs, signal);
    Object.assign(environment, found);
    simulated ||= ownsUp;
    if (problem) problems.push(problem);
    if (trouble)
      problems.push(`The driver failed while it was inspected: ${trouble}. \`pinprobe run\` diagnoses that.`);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    problems.push(error.message);
  }
  return { ready: problems.length === 0, simulated, environment, problems, advice: adviseOn(environment) };
}
