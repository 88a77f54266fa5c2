import type { Explanation } from '../../record/findings.js';
import type { CaseRecord } from '../../record/schema.js';
import { countOf, formatBytes } from '../../text/format.js';
import { roomUnder } from '../figures.js';
import { CONTAINER_REMEDY, HOST_MEMORY_REMEDY } from './memory.js';

/** Explains a killed case only when the kernel's own count of kills for memory rose while the case ran. */
export function explainKill({ evidence }: CaseRecord): Explanation | undefined {
  if (!evidence?.failure) return undefined;
  const { start, failure } = evidence;
  const inContainer = rise(start.containerOomKills, failure.containerOomKills);
  // A kill elsewhere on the machine is not ours when this cgroup's own count stood still.
  const kills = inContainer ?? rise(start.systemOomKills, failure.systemOomKills);
  if (!kills) return undefined;

  const killed = `The kernel killed ${countOf(kills, 'process', 'processes')} for memory`;
  const limit = failure.containerLimit ?? start.containerLimit;
  const containerRoom = roomUnder(limit, start.containerUsed ?? 0) ?? Infinity;
  const common = { ruledOut: [], unchecked: ["the process's own counters (it was killed before it could read them)"] };
  // A cgroup's count includes kills for the whole machine's sake, so the limit must be the nearer of the two.
  if (typeof limit === 'number' && containerRoom <= (start.ramAvailable ?? Infinity)) {
    const sure = inContainer !== undefined;
    return {
      cause: 'container-limit',
      certainty: sure ? 'shown' : 'likely',
      summary: `${sure ? 'The' : 'Likely: the'} container's memory limit of ${formatBytes(limit)} was reached. ${killed} ${sure ? 'in this cgroup' : 'on this machine'} while the case ran; CUDA reports no error for that.`,
      ...common,
      remedy: CONTAINER_REMEDY,
    };
  }
  const available =
    start.ramAvailable === undefined ? '' : `, which began with ${formatBytes(start.ramAvailable)} available`;
  return {
    cause: 'host-memory',
    certainty: 'likely',
    summary: `Likely: host memory exhausted. ${killed} during the case${available}.`,
    ...common,
    remedy: HOST_MEMORY_REMEDY,
  };
}

function rise(before: number | undefined, after: number | undefined): number | undefined {
  return before === undefined || after === undefined ? undefined : Math.max(0, after - before);
}
