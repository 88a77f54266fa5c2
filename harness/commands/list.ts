import { UserError } from '../errors.js';
import { surveyDriver } from '../machine/survey.js';
import type { Options } from '../options/read.js';
import { makeRequest } from '../options/request.js';
import type { CaseHeading } from '../record/schema.js';
import { presumedDevices, selectCases } from '../run/cases.js';

/** The cases that `run` would run with the same options. Only `devices: 'all'` needs a compiler and a driver. */
export async function listCases(options: Options, signal: AbortSignal | undefined): Promise<CaseHeading[]> {
  const request = makeRequest(options);
  let ordinals = presumedDevices(request);
  if (request.devices === 'all') {
    const { devices, problem, trouble } = await surveyDriver(request, request.stallTimeoutMs, signal);
    if (devices.length === 0) throw problem ?? new UserError(`Cannot count the devices: ${trouble}.`);
    ordinals = devices.map(({ ordinal }) => ordinal);
  }
  return selectCases(request, ordinals).cases.map(({ heading }) => heading);
}
