import type { Explanation } from '../../record/findings.js';
import { formatBytes } from '../../text/format.js';
import type { Scene } from './scene.js';

/** An OOM that --refuse-above brought about. The machine had no part in it, so nothing is weighed. */
export function explainImposed({ now, api, bytes = 0 }: Scene): Explanation | undefined {
  if (now.imposedLimit === undefined) return undefined;
  return {
    cause: 'imposed-limit',
    certainty: 'shown',
    summary: `The limit is pinprobe's own: --refuse-above ${formatBytes(now.imposedLimit)}. The process had ${formatBytes(now.livePinnedBytes ?? 0)} pinned, and ${api} asked for ${formatBytes(bytes)} more.`,
    ruledOut: [],
    unchecked: [],
    remedy: 'A machine with this limit would fail here: pin less at a time, or fall back to pageable memory.',
  };
}
