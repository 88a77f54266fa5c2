// How well a set of terms accounts for the failures, and whether chance would do as well. All in natural logs.

import type { Tally } from '../../record/repro.js';
import { logChanceOfCluster, logChoose, logFactorial } from '../statistics.js';
import { holds, holdsAny, type Table, type Term, tally } from './table.js';

/** The likelihood of the tries when each term has a rate of its own, less the price of naming the terms. */
export function scoreTerms(table: Table, terms: readonly Term[]): number {
  const tallies = [...terms, []].map(() => ({ failed: 0, total: 0 }));
  for (const row of table.rows) {
    const sum = tallies.at(terms.findIndex((term) => holds(term, row))) as Tally;
    sum.failed += row.failed;
    sum.total += row.total;
  }
  const outside = scoreOutside(tallies.pop() as Tally);
  return tallies.reduce((score, inside) => score + scoreInside(inside), outside) - priceTerms(table, terms);
}

/** Under a term, a fault is as likely to strike every time as to have some unknown rate. */
export function scoreInside(tries: Tally): number {
  return mix(tries, tries.failed === tries.total, 0.5);
}

/** Outside every term, failures are expected to be absent, though a stray one can happen. */
export function scoreOutside(tries: Tally): number {
  return mix(tries, tries.failed === 0, 0.9);
}

function mix({ failed, total }: Tally, isPure: boolean, pureShare: number): number {
  const anyRate = Math.log(1 - pureShare) - Math.log(total + 1) - logChoose(total, failed);
  return isPure ? Math.log(pureShare + Math.exp(anyRate)) : anyRate;
}

/** The log of how many terms of this length there were to pick from, with each length given a fifth of the odds. */
export function priceTerm({ termCounts }: Table, length: number): number {
  return Math.log((termCounts[length] ?? 1) * Math.min(5, termCounts.length - 1) * 2 ** Math.max(0, length - 5));
}

function priceTerms(table: Table, terms: readonly Term[]): number {
  return terms.reduce((price, term) => price + priceTerm(table, term.length), 0) - logFactorial(terms.length);
}

/** The prices of all sets of terms add up to less than 2 in odds, so at most 5% of pure noise gets past this. */
const SIGNIFICANCE = 0.025;

/**
 * Fisher's exact test, corrected for every other set of terms that could have been picked. Another failure may come
 * before this one and hide it, or after it and hide only the passes, so the terms must stand either way.
 */
export function beatsChance(table: Table, terms: readonly Term[]): boolean {
  return [table.rows, table.rowsWithOthers].every((rows) => {
    const inside = tally(rows.filter((row) => holdsAny(terms, row)));
    return logChanceOfCluster(inside, tally(rows)) + priceTerms(table, terms) < Math.log(SIGNIFICANCE);
  });
}
