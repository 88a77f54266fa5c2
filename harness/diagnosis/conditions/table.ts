// Cases as rows and factor values as numbered literals: the form in which conditions are searched for.
import type { Condition } from '../../record/findings.js';
import type { Tally } from '../statistics.js';

export interface Observation extends Tally {
  factors: Readonly<Record<string, string>>;
}

export interface Row extends Tally {
  /** The literals that hold for this case, in rising order. */
  literals: readonly number[];
}

/** Literals that must all hold, in rising order. */
export type Term = readonly number[];

export interface Table {
  rows: readonly Row[];
  /** Only of factors that take more than one value in these rows. */
  literals: readonly { factor: string; value: string }[];
  /** How many different terms there are of each length. */
  termCounts: readonly number[];
}

export function buildTable(observations: readonly Observation[]): Table {
  const ids = new Map<string, Map<string, number>>();
  for (const { factors } of observations) {
    for (const factor in factors) {
      const values = ids.get(factor) ?? new Map<string, number>();
      ids.set(factor, values.set(factors[factor] as string, 0));
    }
  }
  const varying = [...ids].filter(([, values]) => values.size > 1);
  const literals: { factor: string; value: string }[] = [];
  let termCounts = [1];
  for (const [factor, values] of varying) {
    for (const value of values.keys()) values.set(value, literals.push({ factor, value }) - 1);
    const shorter = termCounts;
    termCounts = [...shorter, 0].map((count, length) => count + (shorter[length - 1] ?? 0) * values.size);
  }
  const rows = observations.map(({ factors, failed, total }) => {
    const held: number[] = [];
    for (const [factor, values] of varying) {
      const literal = values.get(factors[factor] as string);
      if (literal !== undefined) held.push(literal);
    }
    return { failed, total, literals: held };
  });
  return { rows, literals, termCounts };
}

export function holds(term: Term, row: Row): boolean {
  return implies(row.literals, term);
}

export function holdsAny(terms: readonly Term[], row: Row): boolean {
  return terms.some((term) => holds(term, row));
}

/** Whether `narrow` has every literal of `wide`. */
export function implies(narrow: Term, wide: Term): boolean {
  for (const literal of wide) if (!narrow.includes(literal)) return false;
  return true;
}

/** The literals that every one of these rows has. */
export function commonLiterals(rows: readonly Row[]): Term {
  return (rows[0]?.literals ?? []).filter((literal) => rows.every((row) => row.literals.includes(literal)));
}

export function tally(rows: readonly Tally[]): Tally {
  const sum = { failed: 0, total: 0 };
  for (const { failed, total } of rows) {
    sum.failed += failed;
    sum.total += total;
  }
  return sum;
}

export function toCondition({ literals }: Table, term: Term): Condition {
  return Object.fromEntries(term.flatMap((id) => literals[id] ?? []).map(({ factor, value }) => [factor, value]));
}
