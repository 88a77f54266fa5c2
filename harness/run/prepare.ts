// From a request to a working probe and a list of usable devices.
import { join, resolve } from 'node:path';
import { UserError } from '../errors.js';
import type { RunFolder } from '../folder/folder.js';
import { BUILD_LOG_FILE } from '../folder/layout.js';
import { checkDevice, type Inspection, inspectDriver } from '../machine/inspect.js';
import { prepareNative } from '../machine/native.js';
import type { ObservedRun } from '../record/schema.js';
import { countOf } from '../record/vocabulary.js';
import type { Launcher } from '../supervisor/probe.js';
import { BuildError } from '../toolchain/build.js';
import { presumedDevices } from './cases.js';
import type { RunRequest } from './options.js';
import { rememberChoice } from './trust.js';

export type Workplace = { request: RunRequest; run: ObservedRun; folder: RunFolder; signal: AbortSignal | undefined };

export type Devices = {
  chosen: number[];
  /** Why each dropped device was dropped. */
  dropped: Map<number, string>;
};

/** Builds what is needed, and keeps the build log with the run whether or not the build works. */
export async function prepareLauncher({ request, run, folder, signal }: Workplace): Promise<Launcher> {
  const native = await prepareNative(request, signal).catch((error: unknown) => {
    if (error instanceof BuildError && error.log) folder.write(BUILD_LOG_FILE, error.log);
    throw error;
  });
  const builtInFolder = resolve(join(native.probe, '..')) === resolve(folder.path);
  if (native.buildLog !== undefined && !builtInFolder) folder.write(BUILD_LOG_FILE, native.buildLog);
  run.environment.compiler = native.compiler;
  await rememberChoice(run.runId, { probe: request.probe && native.probe, driver: request.driver && native.driver });
  const { timeoutMs, stallTimeoutMs, floorBytes } = run.settings;
  return { probe: native.probe, driver: native.driver, env: native.env, floorBytes, timeoutMs, stallTimeoutMs, signal };
}

/** Inspects the driver, and puts what it finds into the run's environment. */
export async function noteDriver({ run, folder, signal }: Workplace, launcher: Launcher): Promise<Inspection> {
  const inspection = await inspectDriver(launcher, folder.claim('inspect/driver/'));
  signal?.throwIfAborted();
  const { driver, devices, counters, simulated } = inspection;
  Object.assign(run.environment, { driver, devices, counters });
  run.simulated ||= simulated;
  return inspection;
}

/** Notes the driver and its devices in the run. Throws when there is nothing to run on. */
export async function prepareDevices(place: Workplace, launcher: Launcher): Promise<Devices> {
  const { request, run, folder, signal } = place;
  // --timeout is for cases. Only a stall bounds these.
  const unhurried = { ...launcher, timeoutMs: null };
  const { problem, trouble, devices } = await noteDriver(place, unhurried);
  if (problem) throw new UserError(problem);
  if (trouble) run.notices.push(`The driver could not be inspected in full: ${trouble}.`);

  if (devices.length === 0) return { chosen: presumedDevices(request), dropped: new Map() };

  const chosen = request.devices === 'all' ? devices.map(({ ordinal }) => ordinal) : presumedDevices(request);
  const absent = chosen.find((ordinal) => ordinal >= devices.length);
  if (absent !== undefined) {
    const valid = devices.map(({ ordinal }) => ordinal).join(', ');
    throw new UserError(
      `There is no device ${absent}: the driver sees ${countOf(devices.length, 'GPU')}. Choose from: ${valid}, all.`,
    );
  }

  const dropped = new Map<number, string>();
  for (const device of devices) {
    const { ordinal } = device;
    const isChosen = chosen.includes(ordinal);
    if (!isChosen && !request.levels.gpus?.includes('all')) continue;
    const { refused, ...check } = await checkDevice(unhurried, ordinal, folder.claim(`inspect/gpu${ordinal}/`));
    signal?.throwIfAborted();
    Object.assign(device, check);
    // On the one default device, an OOM or a crash this early is itself the thing to diagnose.
    if (check.problem && (refused || !isChosen || request.devices !== undefined)) {
      dropped.set(ordinal, `Device ${ordinal} was dropped: ${check.problem}.`);
    }
  }
  if (chosen.every((ordinal) => dropped.has(ordinal)))
    throw new UserError(`No usable device is left. ${[...dropped.values()].join(' ')}`);
  run.notices.push(...dropped.values());
  return { chosen, dropped };
}
