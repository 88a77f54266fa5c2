// Which combinations of a preset's values are cases.
import type { CaseHeading } from '../record/schema.js';
import { fullCross } from './cross.js';
import { DEFAULT_FACTORS, FACTOR_NAMES, type Values } from './factors.js';
import { pairwise } from './pairwise.js';
import type { Levels } from './presets.js';

/** `auto` thins these further, once `--case` has chosen among them. */
export function listRows(matrix: string, levels: Levels): Values[] {
  return matrix === 'quick' ? pairwise(levels) : fullCross(levels);
}

const IN_ORDER = [...new Set([...DEFAULT_FACTORS, ...FACTOR_NAMES])];

/** A case's record holds only the factors that the preset or `--set` names. */
export function nameFactors(values: Values, levels: Levels): CaseHeading['factors'] {
  const factors: CaseHeading['factors'] = {};
  for (const name of IN_ORDER) if (name in levels && values[name] !== undefined) factors[name] = values[name];
  return factors;
}
