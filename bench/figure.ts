/** One measured figure. With a `limit`, a larger value fails the benchmark. */
export type Figure = { name: string; value: number; unit: string; limit?: number | undefined };

/** A figure that could not be measured is over its limit too. */
export function isOverLimit({ value, limit }: Figure): boolean {
  return limit !== undefined && !(value <= limit);
}

export function formatFigure(figure: Figure): string {
  const { name, value, unit, limit } = figure;
  const rounded = value >= 1000 ? Math.round(value) : Number(value.toPrecision(4));
  const verdict = isOverLimit(figure) ? 'OVER' : 'within';
  const against = limit === undefined ? '' : `${verdict} ${limit}`;
  return `${name.padEnd(58)}${String(rounded).padStart(9)} ${unit.padEnd(6)}${against}`;
}
