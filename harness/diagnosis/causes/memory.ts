// Memory itself, and the budgets that an OS puts on it.
import { formatBytes } from '../../text/format.js';
import { GIB, MIB } from '../../text/quantity.js';
import { roomUnder } from '../figures.js';
import { type Assessment, blame, clear, type Suspicion, tight, unknown } from './assessment.js';
import { neededMemory, ranOut, type Scene, worked } from './scene.js';

export const HOST_MEMORY_REMEDY =
  'Pin less at a time, stop what else uses RAM, or move to a machine with more. Pinned memory cannot be swapped out.';
export const CONTAINER_REMEDY =
  "Raise the container's or job's memory limit, or pin less at a time. Free RAM on the host does not count.";

export function checkHostMemory(scene: Scene): Assessment {
  const { ramAvailable, ramTotal, swapFree } = scene.now;
  if (ramAvailable === undefined) return unknown('host RAM');
  const need = neededMemory(scene, 'host');
  const ofTotal = ramTotal === undefined ? '' : ` of ${formatBytes(ramTotal)}`;
  // The OS can make room by paging others out, so a shortfall that swap would cover proves less.
  const canSwap = ramAvailable + (swapFree ?? 0) >= need;
  return weigh(
    scene,
    { room: ramAvailable, need, provable: !canSwap },
    {
      cause: 'host-memory',
      headline: 'host memory exhausted',
      proof: `${formatBytes(ramAvailable)}${ofTotal} of RAM is available${describeNeed(scene, need)}.${describePinned(scene)}`,
      remedy: HOST_MEMORY_REMEDY,
      text: `host RAM (${formatBytes(ramAvailable)} available)`,
    },
  );
}

export function checkContainerLimit(scene: Scene): Assessment | undefined {
  const { containerLimit: limit, containerUsed: used, ramTotal } = scene.now;
  const name = "the container's memory limit";
  if (limit === undefined) return scene.environment.container ? unknown(name) : undefined;
  if (limit === 'unlimited' || limit > (ramTotal ?? limit))
    return scene.environment.container ? clear(`${name} (none below the RAM)`) : undefined;
  if (used === undefined) return unknown(name, 'no reading of its use');
  const room = Math.max(0, limit - used);
  const need = neededMemory(scene, 'host');
  return weigh(
    scene,
    { room, need, provable: true },
    {
      cause: 'container-limit',
      headline: `${name} is reached`,
      proof: `${formatBytes(used)} of ${formatBytes(limit)} is used${describeNeed(scene, need)}.${describePinned(scene)}`,
      remedy: CONTAINER_REMEDY,
      text: `${name} (${formatBytes(room)} left of ${formatBytes(limit)})`,
    },
  );
}

export function checkCommitLimit(scene: Scene): Assessment | undefined {
  const { commitLimit: limit, commitUsed: used } = scene.now;
  const isWindows = scene.environment.platform === 'win32';
  if (limit === 'unlimited') return undefined;
  if (limit === undefined || used === undefined) return unknown('the commit limit');
  const room = Math.max(0, limit - used);
  // Memory that is being registered was committed when it was allocated.
  const need = scene.kind === 'register' ? 0 : neededMemory(scene, 'host');
  return weigh(
    scene,
    { room, need, provable: true },
    {
      cause: 'commit-limit',
      headline: 'the commit limit is reached',
      proof: `${formatBytes(used)} of ${formatBytes(limit)} is committed on this machine${describeNeed(scene, need)}. Free RAM does not count.`,
      remedy: isWindows
        ? 'Enlarge the page file, or stop the programs that hold committed memory.'
        : 'Add swap, raise vm.overcommit_ratio, or set vm.overcommit_memory to 0.',
      text: `the commit limit (${formatBytes(room)} left of ${formatBytes(limit)})`,
    },
  );
}

export function checkSharedGpuBudget(scene: Scene): Assessment | undefined {
  const { environment, driverModel, location, bytes, now } = scene;
  if (environment.platform !== 'win32' || driverModel === 'TCC' || location !== 'host') return undefined;
  const name = 'the shared GPU memory budget';
  const room = roomUnder(now.sharedGpuBudget, now.sharedGpuUsed);
  // An adapter with no non-local segment reports a budget of 0, which limits nothing.
  if (room === undefined || !now.sharedGpuBudget) return unknown(name);
  const need = scene.kind === 'register' ? (bytes ?? 0) : neededMemory(scene, 'host');
  const left = `${formatBytes(room)} left of ${formatBytes(now.sharedGpuBudget)}`;
  return weigh(
    scene,
    { room, need, provable: false },
    {
      cause: 'shared-gpu-budget',
      headline: "Windows' budget for shared GPU memory is used up",
      proof: `It has ${left}${describeNeed(scene, need)}. Pinned memory is reported to count against it.`,
      remedy:
        'Keep pinned memory below that budget (about half of the RAM), add RAM, or use the TCC driver model where the GPU has it.',
      text: `${name} (${left})`,
    },
  );
}

/** Reports put the limit near 1 GiB, some a little below. */
const LOWEST_WSL_LIMIT = 0.75 * GIB;

export function checkWslLimit(scene: Scene): Assessment | undefined {
  const { environment, location, bytes, now } = scene;
  if (!environment.wsl || location !== 'host' || bytes === undefined) return undefined;
  const name = "WSL's limit on pinned memory";
  const total = (now.livePinnedBytes ?? 0) + bytes;
  const text = `${name} (${formatBytes(total)} with this request)`;
  // Other processes count against the limit too, so a small total does not rule it out.
  if (total < LOWEST_WSL_LIMIT)
    return unknown(name, `this process wanted only ${formatBytes(total)}; others may hold more`);
  if (gotTheBytes(scene)) return clear(`${name} (the same bytes could be pinned afterwards)`);
  return blame(false, {
    cause: 'wsl-limit',
    headline: `${name} is reached`,
    proof: `This request would bring the process to ${formatBytes(total)} pinned, and WSL2 is reported to stop near 1 GiB whatever the RAM.`,
    remedy: 'Pin less at a time or use pageable memory under WSL, or run on Linux or Windows itself.',
    text,
  });
}

/** Roughly what a context takes on the GPU. */
const CONTEXT_BYTES = 256 * MIB;

export function checkDeviceMemory(scene: Scene): Assessment | undefined {
  const { kind, location, now, start, api } = scene;
  if (api === 'cuInit') return undefined;
  // Without a context there is no reading, so the one from the start of the run stands in.
  const isStale = now.gpuFree === undefined;
  const free = kind === 'start' ? (now.gpuFree ?? start.gpuFree) : now.gpuFree;
  if (free === undefined) return unknown('GPU memory');
  const when = isStale ? ' when the run began' : '';
  const text = `GPU memory (${formatBytes(free)} free${when})`;
  if (location === 'host' || kind === 'reserve') return free < SCRAPS ? tight(text) : clear(text);
  const need = kind === 'start' ? CONTEXT_BYTES : neededMemory(scene, 'device');
  const total = now.gpuTotal ?? start.gpuTotal;
  const assessment = weigh(
    scene,
    { room: free, need, provable: kind !== 'start' },
    {
      cause: 'device-memory',
      headline: 'GPU memory exhausted',
      proof: `${formatBytes(free)}${total === undefined ? '' : ` of ${formatBytes(total)}`} ${isStale ? 'was' : 'is'} free${when}${kind === 'start' ? ', too little for a context' : describeNeed(scene, need)}.`,
      remedy:
        "This is the GPU's own memory, not pinned memory: free some, or stop the other processes that nvidia-smi lists.",
      text,
    },
  );
  return isStale && assessment.kind === 'clear'
    ? unknown('GPU memory', `${formatBytes(free)} free${when}, no reading since`)
    : assessment;
}

/** A counter never quite reaches 0: the OS and the driver keep some back. */
const SCRAPS = 64 * MIB;

type Balance = {
  room: number;
  need: number;
  /** Whether `room < need` is proof by itself. */
  provable: boolean;
};

function weigh(
  scene: Scene,
  { room, need, provable }: Balance,
  details: Omit<Suspicion, 'kind' | 'certainty'>,
): Assessment {
  // Where it is not known which memory the call wanted, it may have wanted all its bytes here.
  const mayNeed = scene.location === undefined && scene.kind !== 'reserve' ? (scene.bytes ?? need) : need;
  if (room >= mayNeed + Math.max(4 * SCRAPS, mayNeed / 8)) return clear(details.text);
  if (gotTheBytes(scene)) return tight(details.text);
  if (room < need) return blame(provable, details);
  const onlyLargeFails = need >= 4 * SCRAPS && ranOut(scene, 'chunks') && worked(scene, 'small-allocation');
  return room < need + SCRAPS || onlyLargeFails ? blame(false, details) : tight(details.text);
}

/** The same amount of memory could be had in another way, so there was enough of it. */
function gotTheBytes(scene: Scene): boolean {
  return worked(scene, 'chunks') || worked(scene, 'roomier-pool');
}

function describeNeed({ api }: Scene, need: number): string {
  return need > 0 ? `, and ${api} needs ${formatBytes(need)}` : '';
}

function describePinned({ now }: Scene): string {
  return now.livePinnedBytes ? ` The process already has ${formatBytes(now.livePinnedBytes)} pinned.` : '';
}
