// The plan that replays a traced program's memory calls, up to the one that failed.

import { UserError } from '../../errors.js';
import { findBoundary } from '../../journal/calls.js';
import type { Journal } from '../../journal/read.js';
import type { JournalRecord } from '../../journal/record.js';
import { parsePlan } from '../../plan/parse.js';
import { type Instruction, MAX_STEPS, type Plan } from '../../plan/plan.js';
import { printPlan } from '../../plan/print.js';
import { countRuns, fold } from '../../shrink/fold.js';
import { countOf, formatCount, listSome } from '../../text/format.js';
import { reuseNames } from './names.js';
import { type Translation, translateCalls } from './translate.js';

/** The probe holds less than the program did, so a leak can take it a few more calls. */
const MARGIN = 0.1;

export function planFromTrace(journal: Journal): { plan: Plan; notes: string[] } {
  const failing = findBoundary(journal);
  if (!failing) throw new UserError('The trace holds no call, so there is nothing to replay.');
  let calls: JournalRecord[] = [...journal.records.filter(({ sequence }) => sequence < failing.sequence), failing];
  for (; ; calls = calls.slice(Math.ceil(calls.length / 4))) {
    const translation = translateCalls(calls);
    if (!translation.hasFailingCall) {
      throw new UserError(
        `The call that failed, ${failing.api}, cannot be replayed: ` +
          'a plan has no such step, or the trace does not show where its arguments came from.',
      );
    }
    const plan = withMargin(
      fold({ setup: reuseNames(translation.steps), cycles: 0, cycle: [], teardown: [] }),
      failing.api,
    );
    if (plan.setup.length + plan.cycle.length + plan.teardown.length > MAX_STEPS) continue;
    // Reading it back checks it, and gives each step its line.
    return {
      plan: parsePlan(printPlan(plan), 'the plan from the trace'),
      notes: describe(translation, calls, failing),
    };
  }
}

function withMargin(plan: Plan, failing: string): Plan {
  const { setup, cycles, cycle, teardown } = plan;
  const last = teardown.at(-1) ?? (cycles === 0 ? setup.at(-1) : undefined);
  if (!last) return { ...plan, cycles: cycles + Math.floor(cycles * MARGIN) };
  if (last.step !== failing || !/Create$|Alloc|Reserve$/.test(failing)) return plan;
  const more: Instruction[] = Array(Math.floor(countRuns(plan, failing) * MARGIN)).fill(last);
  return cycles === 0
    ? { ...plan, setup: [...setup, ...more] }
    : { setup, cycles, cycle, teardown: [...teardown, ...more] };
}

function describe({ dropped, contexts }: Translation, calls: JournalRecord[], failing: JournalRecord): string[] {
  const kinds = [...dropped].sort((a, b) => b[1] - a[1]).map(([api, count]) => `${api} (${formatCount(count)})`);
  const threads = new Set(calls.map(({ thread }) => thread)).size;
  return [
    `The plan was made from the ${countOf(calls.length, 'driver call')} that the trace holds up to the failure. It runs no kernel and copies no data.`,
    calls.length < failing.sequence &&
      `The history was cut: the first ${countOf(failing.sequence - calls.length, 'call')} of the program, and what they held, are not in the plan.`,
    kinds.length > 0 && `Left out, as no plan can make them or their handle is unknown: ${listSome(kinds, 6)}.`,
    threads > 1 && `The program made them on ${threads} threads. The plan makes them on one, in the order they began.`,
    contexts.length > 1 && `The program used ${contexts.length} GPUs. The plan keeps the first one's context current.`,
  ].filter((note) => typeof note === 'string');
}
