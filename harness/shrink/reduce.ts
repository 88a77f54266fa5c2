// Offers edits in the order of their likely gain, until none is accepted.
import { instructionsOf, type Plan } from '../plan/plan.js';
import { keepSteps, listHoists, listSimplifications, sliceTo, unroll } from './edits.js';
import type { Answer, Search } from './search.js';

/** By a step's line: what came of dropping it alone from the plan as it now is. */
export type Needs = Map<number | undefined, Answer>;

export async function reduce(search: Search, needs: Needs): Promise<void> {
  if (search.witness.step) await search.offer(sliceTo(search.best, search.witness.step));
  for (let before: Plan | undefined; before !== search.best; ) {
    before = search.best;
    await offerUntilNone(search, (plan) => listFewerCycles(plan, search.leastCycles));
    await dropSteps(search, needs);
    await offerUntilNone(search, listHoists);
    await offerUntilNone(search, listSimplifications);
  }
}

async function offerUntilNone(search: Search, list: (plan: Plan) => Plan[]): Promise<void> {
  for (let before: Plan | undefined; before !== search.best; ) {
    before = search.best;
    for (const candidate of list(before)) if ((await search.offer(candidate)) === 'accepted') break;
  }
}

function listFewerCycles(plan: Plan, leastCycles: number): Plan[] {
  if (plan.cycles === 0 || leastCycles > 0) return [];
  // A failure inside the block names its own cycle. One that waits for the end has to be searched for.
  const hasEnd = plan.teardown.length > 0 || plan.cycle.some(({ when }) => when === 'last');
  return [unroll(plan), ...(hasEnd && plan.cycles >= 8 ? [{ ...plan, cycles: Math.ceil(plan.cycles / 2) }] : [])];
}

/** Halves, then quarters, down to single steps. From the end, since later steps depend on earlier ones. */
async function dropSteps(search: Search, needs: Needs): Promise<void> {
  for (let size = Math.ceil(instructionsOf(search.best).length / 2); size >= 1; size >>= 1) {
    const lines = instructionsOf(search.best).map(({ line }) => line);
    for (let end = lines.length; end > 0; end -= size) {
      const dropped = new Set(lines.slice(Math.max(0, end - size), end));
      const answer = await search.offer(keepSteps(search.best, ({ line }) => !dropped.has(line)));
      if (size === 1) needs.set(lines[end - 1], answer);
    }
  }
}
