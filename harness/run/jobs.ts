import { programRunner } from '../program/jobs.js';
import { prepareTools } from '../program/tools.js';
import type { Selection } from './cases.js';
import type { Job, Observer } from './conduct.js';
import { prepareLauncher, type Workplace } from './prepare.js';
import { prepareProbeJobs } from './probe-jobs.js';

/** The probe's cases, then the user's programs. Programs alone need no compiler, driver or device. */
export async function prepareJobs(
  place: Workplace,
  { cases }: Selection,
  onOutput: Observer['onOutput'],
): Promise<Job[]> {
  const launcher = cases.some(({ program }) => !program) ? await prepareLauncher(place) : undefined;
  const jobs = launcher ? await prepareProbeJobs(place, launcher) : [];
  const programs = cases.flatMap(({ heading, program }) => (program ? [{ heading, program }] : []));
  if (programs.length === 0) return jobs;
  const tools = await prepareTools(place, launcher);
  return [
    ...jobs,
    ...programs.map(({ heading, program }) => ({ heading, runTry: programRunner(program, tools, place, onOutput) })),
  ];
}
