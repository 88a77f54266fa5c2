/** `a`, `a and b`, `a, b and c`. */
export function joinWords(words: readonly string[], conjunction = 'and'): string {
  return words.length < 2 ? words.join('') : `${words.slice(0, -1).join(', ')} ${conjunction} ${words.at(-1)}`;
}

/** A share from 0 to 1 as `0.031%`, `4.5%` or `62%`. Only 1 reads as `100%`. */
export function formatPercent(share: number): string {
  const percent = Number((share * 100).toPrecision(2));
  if (percent === 100 && share < 1) return `${Math.floor(share * 1000) / 10}%`;
  return `${percent}%`;
}
