import { UserError } from '../errors.js';
import { surveyDriver } from '../machine/survey.js';
import { type CaseHeading, presumedDevices, selectCases } from '../run/cases.js';
import type { Observer } from '../run/conduct.js';
import { checkOptions, type RunOptions } from '../run/options.js';

/** The cases that `run` would run with the same options. Only `devices: 'all'` needs a compiler and a driver. */
export async function list(options: RunOptions & Pick<Observer, 'signal'> = {}): Promise<CaseHeading[]> {
  const request = checkOptions(options);
  let { cases } = selectCases(request, presumedDevices(request));
  if (request.devices === 'all') {
    const { devices, problem, trouble } = await surveyDriver(request, request.stallTimeoutMs, options.signal);
    if (devices.length === 0) throw new UserError(problem ?? `Cannot count the devices: ${trouble}.`);
    ({ cases } = selectCases(
      request,
      devices.map(({ ordinal }) => ordinal),
    ));
  }
  return cases.map(({ heading }) => heading);
}
