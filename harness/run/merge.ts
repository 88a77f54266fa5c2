import { UserError } from '../errors.js';
import type { CaseRecord, ObservedRun } from '../record/schema.js';
import { isFailure } from '../record/vocabulary.js';

/** `unknown` is something in its record that this release does not know. */
export type Part = { folder: string; run: ObservedRun; unknown?: string | undefined };

/** Joins shards of one matrix, or runs with no case in common. `unreadable` says why each other folder was left out. */
export function mergeRuns(
  given: readonly [Part, ...Part[]],
  unreadable: readonly string[],
  folder: string,
): ObservedRun {
  const parts = given.toSorted((a, b) => (a.run.shards?.present[0] ?? 0) - (b.run.shards?.present[0] ?? 0));
  const runs = parts.map(({ run }) => run);
  // The record has room for one machine and one set of settings. A reproducer and its bug report need those that failed.
  const first =
    runs.find(({ cases }) => cases.some(({ outcome }) => outcome === 'oom')) ??
    runs.find(({ cases }) => cases.some(isFailure)) ??
    runs.find(({ environment }) => environment.devices.length > 0) ??
    given[0].run;
  const shards = mergeShards(parts);
  const labelled = (texts: (run: ObservedRun) => (string | null)[]): string[] =>
    parts.flatMap((part) => texts(part.run).flatMap((text) => (text ? [`${labelOf(part)}: ${text}`] : [])));

  return {
    ...first,
    complete: runs.every(({ complete }) => complete) && unreadable.length === 0 && !shards?.missing.length,
    cancelled: runs.some(({ cancelled }) => cancelled),
    simulated: runs.some(({ simulated }) => simulated),
    startedAt: runs.map(({ startedAt }) => startedAt).sort()[0] ?? first.startedAt,
    durationMs: runs.reduce((sum, { durationMs }) => sum + durationMs, 0),
    folder,
    settings: { ...first.settings, factors: mergeFactors(runs) },
    shards,
    problem: labelled(({ problem }) => [problem]).join(' ') || null,
    notices: [...unreadable, ...labelled(({ notices }) => notices), ...describeMachines(parts)],
    cases: mergeCases(parts, shards !== null),
  };
}

function labelOf({ folder, run }: Part): string {
  return run.shards ? `Shard ${run.shards.present.join(', ')}` : folder;
}

function mergeShards(parts: Part[]): ObservedRun['shards'] {
  const model = parts.find(({ run }) => run.shards);
  if (!model?.run.shards) return null;
  const { count, fingerprint } = model.run.shards;
  const stranger = parts.find(({ run: { shards } }) => shards?.count !== count || shards.fingerprint !== fingerprint);
  if (stranger) {
    throw new UserError(
      `${stranger.folder} and ${model.folder} are not shards of one run: their cases, --cycles, --repeat or shard counts differ.`,
    );
  }
  const present = parts.flatMap(({ run }) => run.shards?.present ?? []).sort((a, b) => a - b);
  const missing = Array.from({ length: count }, (_, index) => index + 1).filter((index) => !present.includes(index));
  return { count, present, missing, fingerprint };
}

/** Shards were dealt in turn, so dealing them back restores the matrix's order. */
function mergeCases(parts: Part[], dealt: boolean): CaseRecord[] {
  const owners = new Map<string, string>();
  const placed = parts.flatMap(({ folder, run }) =>
    run.cases.map((result, position) => {
      const owner = owners.get(result.id);
      if (owner !== undefined)
        throw new UserError(
          `${owner} and ${folder} both hold the case ${result.id}. To see what differs, use pinprobe compare.`,
        );
      owners.set(result.id, folder);
      return { result, position };
    }),
  );
  return (dealt ? placed.sort((a, b) => a.position - b.position) : placed).map(({ result }) => result);
}

function mergeFactors(runs: ObservedRun[]): Record<string, string[]> {
  const factors = new Map<string, string[]>();
  for (const [name, values] of runs.flatMap(({ settings }) => Object.entries(settings.factors))) {
    factors.set(name, [...new Set([...(factors.get(name) ?? []), ...values])]);
  }
  return Object.fromEntries(factors);
}

/** The record has room for one environment, and a difference between machines can pose as a factor. */
function describeMachines(parts: Part[]): string[] {
  const machines = new Map<string, string[]>();
  for (const part of parts.filter(({ run }) => run.environment.devices.length > 0)) {
    const { platform, driver, devices } = part.run.environment;
    const machine = [platform, driver?.version ?? driver?.apiVersion, devices[0]?.name].filter(Boolean).join(', ');
    machines.set(machine, [...(machines.get(machine) ?? []), labelOf(part)]);
  }
  if (machines.size < 2) return [];
  const list = [...machines].map(([machine, labels]) => `${labels.join(', ')} (${machine})`).join('; ');
  return [`The parts ran on different machines, so a condition may be about the machine: ${list}.`];
}
