// What diagnosis concludes from the evidence. `report` works all of it out again from the rest of the record.
import * as z from 'zod';

export const CAUSES = [
  'pool-cap',
  'address-space',
  'address-space-limit',
  'descriptor-limit',
  'map-count',
  'host-memory',
  'commit-limit',
  'container-limit',
  'shared-gpu-budget',
  'wsl-limit',
  'device-memory',
  'oversized-request',
  'per-call-ceiling',
  'deferred-release',
  'unexplained',
] as const;
export type Cause = (typeof CAUSES)[number];

export const explanationSchema = z.object({
  cause: z.enum(CAUSES),
  /** `likely` when the rule rests on others' reports alone. `none` goes with `unexplained`. */
  certainty: z.enum(['shown', 'likely', 'none']),
  /** The cause and the figures that prove it, in a sentence or two. */
  summary: z.string(),
  ruledOut: z.array(z.string()),
  unchecked: z.array(z.string()),
  remedy: z.string(),
});
export type Explanation = z.infer<typeof explanationSchema>;

/** Factor values that all hold. The empty condition holds for every case. */
export const conditionSchema = z.record(z.string(), z.string());
export type Condition = z.infer<typeof conditionSchema>;

export const findingsShape = {
  /** `inconclusive`: nothing failed, but nothing passed or the run is unfinished. Exit codes 0, 1, 2 and 130. */
  result: z.enum(['passed', 'failed', 'inconclusive', 'cancelled']),
  /** `notRun` includes a case that was interrupted. */
  counts: z.object({
    total: z.number(),
    passed: z.number(),
    failed: z.number(),
    skipped: z.number(),
    notRun: z.number(),
  }),
  firstOom: z.object({ case: z.string(), api: z.string(), cause: z.enum(CAUSES) }).nullable(),
  /** Cases fail when any one of these holds. */
  conditions: z.array(conditionSchema),
};
