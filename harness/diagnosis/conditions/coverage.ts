import { UserError } from '../../errors.js';
import { fullCross } from '../../matrix/cross.js';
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

function coversEveryCombination(cases: readonly CaseRecord[], factors: Record<string, string[]>): boolean {
  const perDevice = cases.length / new Set(cases.map(({ device }) => device)).size;
  if (perDevice >= Object.values(factors).reduce((product, values) => product * values.length, 1)) return true;
  // Combinations that mean nothing collapse, so a whole matrix can be smaller than that product.
  try {
    return perDevice >= fullCross(factors).length;
  } catch (error) {
    if (error instanceof UserError) return false;
    throw error;
  }
}
