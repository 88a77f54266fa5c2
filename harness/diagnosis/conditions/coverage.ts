import type { CaseRecord, ObservedRun } from '../../record/schema.js';

/** Why part of the matrix says nothing in this run. */
export type Gap = 'quick' | 'shard' | 'unfinished' | 'subset';

export function findGap({ cases, settings, shards }: ObservedRun): Gap | undefined {
  const matrix = cases.filter(({ kind }) => kind === 'matrix');
  if (matrix.length === 0) return undefined;
  if (shards && shards.present.length < shards.count) return 'shard';
  if (matrix.some(({ outcome, interrupted }) => outcome === 'not-run' || interrupted)) return 'unfinished';
  if (coversEveryCombination(matrix, settings.factors)) return undefined;
  return settings.matrix === 'quick' ? 'quick' : 'subset';
}

/** A case that lacks a factor stands for all of its values, so the cases of a whole matrix add up to the full cross. */
function coversEveryCombination(cases: readonly CaseRecord[], factors: Record<string, string[]>): boolean {
  const varying = Object.entries(factors).filter(([, values]) => values.length > 1);
  let share = 0;
  for (const result of cases) {
    share += varying.reduce((part, [name, values]) => (name in result.factors ? part / values.length : part), 1);
  }
  return share > new Set(cases.map(({ device }) => device)).size - 1e-9;
}
