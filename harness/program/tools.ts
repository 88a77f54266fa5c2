// The native parts that a user's program runs with. Each is a help, and none is needed.
import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { UserError } from '../errors.js';
import { noteDriver, prepareLauncher, type Workplace } from '../run/prepare.js';
import type { Launcher } from '../supervisor/probe.js';
import { BuildError, buildPart, partFileName } from '../toolchain/build.js';

export type Tools = {
  probe: string | undefined;
  tracer: string | undefined;
  /** Why there is no tracer. */
  tracerProblem: string | undefined;
  env: Record<string, string>;
};

/** `given` is the launcher of a run that has probe cases too, and has looked at the driver already. */
export async function prepareTools(place: Workplace, given: Launcher | undefined): Promise<Tools> {
  const [launcher, tracer] = await Promise.all([given ?? prepareOptionalLauncher(place), findTracer(place)]);
  return {
    probe: launcher?.probe,
    tracer: tracer.path,
    tracerProblem: tracer.problem,
    // A program picks its own driver. One that is made for it can load this one.
    env: { ...launcher?.env, ...(launcher?.driver && { PINPROBE_DRIVER: launcher.driver }) },
  };
}

async function prepareOptionalLauncher(place: Workplace): Promise<Launcher | undefined> {
  const { run, request } = place;
  try {
    const launcher = await prepareLauncher(place);
    const { problem, trouble } = await noteDriver(place, { ...launcher, timeoutMs: null });
    if (problem)
      run.notices.push(`The command ran with no GPU that pinprobe could see. ${problem.split(/ Install /)[0]}`);
    if (trouble) run.notices.push(`The driver could not be inspected in full: ${trouble}.`);
    return launcher;
  } catch (error) {
    if (!(error instanceof BuildError) || request.simulate !== undefined) throw error;
    run.notices.push(
      `There is no probe, so the driver and the machine's counters were not read, and processes of the command may outlive ${process.platform === 'win32' ? 'it' : 'a killed pinprobe'}. ${error.message}`,
    );
    return undefined;
  }
}

async function findTracer({ request, signal }: Workplace): Promise<{ path?: string; problem?: string }> {
  const name = partFileName('tracer');
  const beside = request.probe === undefined ? undefined : join(dirname(resolve(request.probe)), name);
  if (beside && existsSync(beside)) return { path: beside };
  try {
    return { path: (await buildPart('tracer', { signal })).path };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    const missing = beside ? `${name} is not beside --probe, and ` : '';
    return { problem: `${missing}the tracer could not be built (${error.message.replace(/\.?\s*$/, '')})` };
  }
}
