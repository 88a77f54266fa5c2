/** What is left under a limit: infinite when there is none, undefined when a figure is missing. */
export function roomUnder(limit: number | 'unlimited' | undefined, used: number | undefined): number | undefined {
  if (limit === 'unlimited') return Number.POSITIVE_INFINITY;
  return limit === undefined || used === undefined ? undefined : Math.max(0, limit - used);
}
