import { machineNotes } from '../journal/notes.js';
import { findSkipReason, skipIfUnsupported } from '../machine/support.js';
import { isSweep, planFor } from '../matrix/scenario.js';
import { rewritePlanFile } from '../plan/file.js';
import type { Device } from '../record/environment.js';
import type { TryResult } from '../record/schema.js';
import { type Launcher, runPlan, runProbe } from '../supervisor/probe.js';
import { type PlannedCase, selectCases } from './cases.js';
import type { Job } from './conduct.js';
import { prepareDevices, type Workplace } from './prepare.js';

/** The matrix, or the hand-written plan, on each chosen device. */
export async function prepareProbeJobs(place: Workplace, launcher: Launcher): Promise<Job[]> {
  const { chosen, dropped } = await prepareDevices(place, launcher);
  const { cases, shards } = selectCases(place.request, chosen);
  place.run.shards = shards;
  const { devices } = place.run.environment;
  const usable = devices.map(({ ordinal }) => ordinal).filter((ordinal) => !dropped.has(ordinal));

  return cases
    .filter(({ program }) => !program)
    .map((planned): Job => {
      const { heading, values } = planned;
      const device = devices[heading.device];
      // What a hand-written plan needs is not known, so it always tries, and every refusal is its result.
      const vouching = heading.kind === 'matrix' ? device : undefined;
      return {
        heading,
        skipReason: dropped.get(heading.device) ?? findSkipReason(values, vouching),
        async runTry(folder, tryNumber, onCycle) {
          const own: Launcher = {
            ...launcher,
            env: {
              ...launcher.env,
              ...visibilityFor(values.gpus, heading.device),
              PINPROBE_TRY: `${heading.id}/${tryNumber}`,
            },
            // A sweep takes as long as the machine is large.
            timeoutMs: isSweep(values) ? (place.request.timeoutMs ?? null) : launcher.timeoutMs,
          };
          const { result } = await runPlan(own, planText(place, planned, usable), folder, (pulse) =>
            onCycle(pulse.cyclesCompleted),
          );
          return skipIfUnsupported(await completeEvidence(result, device, launcher, place), values, vouching);
        },
      };
    });
}

/** With `gpus=one` the case sees only its own GPU, as device 0. */
export function visibilityFor(gpus: string | undefined, device: number): Record<string, string> {
  if (gpus !== 'one') return {};
  return { CUDA_VISIBLE_DEVICES: process.env.CUDA_VISIBLE_DEVICES?.split(',')[device] ?? String(device) };
}

function planText({ request, run }: Workplace, { heading, values }: PlannedCase, usable: number[]): string {
  if (request.plan) return rewritePlanFile(request.plan, heading.device, request.cycles);
  return planFor(values, request.cycles, {
    ordinal: values.gpus === 'one' ? 0 : heading.device,
    otherOrdinals: usable.filter((ordinal) => ordinal !== heading.device),
    hasDefaultHostPool: run.environment.devices[heading.device]?.support['default-pool']?.answer === 'yes',
  });
}

/** Adds what the case's own process could not note: GPU memory before it began, and the counters after it was killed. */
async function completeEvidence(
  result: TryResult,
  device: Device | undefined,
  launcher: Launcher,
  { folder }: Workplace,
): Promise<TryResult> {
  if (!result.evidence) return result;
  const evidence = {
    ...result.evidence,
    start: { ...result.evidence.start, gpuFree: device?.memoryFree, gpuTotal: device?.memoryTotal },
  };
  if (result.outcome !== 'killed') return { ...result, evidence };
  const { journal } = await runProbe(launcher, ['--counters'], folder.claim('inspect/counters/'));
  return { ...result, evidence: { ...evidence, failure: machineNotes(journal?.notes ?? new Map(), 'start') } };
}
