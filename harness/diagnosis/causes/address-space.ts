// Address space: the limit set on it, the end of it, and the number of pieces it may be cut into.
import { countOf, formatBytes, formatCount } from '../../text/format.js';
import { GIB, MIB } from '../../text/quantity.js';
import { roomUnder } from '../figures.js';
import { type Assessment, blame, clear, tight, unknown } from './assessment.js';
import {
  findLastingPool,
  neededAddressSpace,
  poolCap,
  ranOut,
  type Scene,
  START_ADDRESS_SPACE,
  worked,
} from './scene.js';

/** With less than this left, any call can fail for the driver's own bookkeeping. */
const SCRAPS = 2 * MIB;

export function checkAddressSpaceLimit(scene: Scene): Assessment | undefined {
  const { addressSpaceLimit: limit, addressSpaceUsed: used } = scene.now;
  if (scene.environment.platform === 'win32') return undefined;
  if (limit === 'unlimited') return clear('ulimit -v (unlimited)');
  if (limit === undefined || used === undefined) return unknown('ulimit -v');
  const room = Math.max(0, limit - used);
  const need = neededAddressSpace(scene);
  const text = `ulimit -v (${formatBytes(room)} left of ${formatBytes(limit)})`;
  const needed = need?.bytes ?? 0;
  if (room >= needed + SCRAPS || reservationWorked(scene, needed)) {
    // Other drivers and machines with more GPUs take more to start than the one that was measured.
    const margin = scene.kind === 'start' ? 4 * START_ADDRESS_SPACE : needed + 64 * MIB;
    return room < needed + margin || (!need && scene.kind === 'pool-create') ? tight(text) : clear(text);
  }
  const left =
    scene.kind === 'start' ? `It is ${formatBytes(limit)}` : `${formatBytes(room)} of ${formatBytes(limit)} is left`;
  return blame(need?.sure === true && room < needed, {
    cause: 'address-space-limit',
    headline: 'the limit on address space (ulimit -v) is reached',
    proof: `${left}${describeNeed(scene)}.${describePools(scene)}`,
    remedy: `Raise or remove ulimit -v (RLIMIT_AS): CUDA reserves far more address space than it uses. Limit memory with a cgroup instead.${involvesUncappedPools(scene) ? ' Setting maxSize on pools also shrinks what they reserve.' : ''}`,
    text,
  });
}

export function checkAddressSpace(scene: Scene): Assessment | undefined {
  const { addressSpaceTotal: total, addressSpaceUsed: used, largestHole, addressSpaceLimit } = scene.now;
  if (total === undefined || used === undefined) return unknown('address space');
  const need = neededAddressSpace(scene);
  const needed = need?.bytes ?? SCRAPS;
  if (needed > total) return undefined;
  const free = Math.max(0, total - used);
  const hole = Math.min(free, largestHole ?? free);
  const usage = `${formatBytes(used)} of ${formatBytes(total)}`;
  const text = `address space (${usage} used)`;
  const gap = largestHole === undefined ? '' : `, the largest gap is ${formatBytes(largestHole)}`;
  const exhausted = (sure: boolean, proof: string): Assessment =>
    blame(sure, {
      cause: 'address-space',
      headline: 'address space exhausted',
      proof,
      remedy: adviseOnAddressSpace(scene),
      text,
    });
  const proof = `${usage} is reserved${gap}${describeNeed(scene)}.${describePools(scene)}`;

  const reservable = reservationWorked(scene, needed);
  // ulimit -v refuses a reservation too, and so does a fault in the very call that the experiment repeats.
  const refused =
    ranOut(scene, 'reserve-address') &&
    scene.api !== 'cuMemAddressReserve' &&
    (roomUnder(addressSpaceLimit, used) ?? Infinity) >= 2 * needed + SCRAPS;
  if (hole < needed && !reservable) return exhausted(need?.sure === true, proof);
  // The driver aligns its reservations and can't use every gap, so it fails a little before the last one is gone.
  if (used > 0.9 * total && free < 8 * needed) {
    if (refused) return exhausted(true, `${proof} A plain reservation of that size failed too.`);
    return free < (reservable ? 2 : 4) * needed ? exhausted(false, proof) : tight(text);
  }

  const { lowLargestHole, lowAddressSpaceUsed } = scene.now;
  if (
    scene.environment.platform === 'win32' &&
    lowLargestHole !== undefined &&
    lowLargestHole < needed &&
    !reservable
  ) {
    const low = `the largest gap below 1 TiB is ${formatBytes(lowLargestHole)}`;
    if (!refused && scene.driverModel !== 'MCDM') return tight(`address space (${low})`);
    const reserved = lowAddressSpaceUsed === undefined ? '' : `${formatBytes(lowAddressSpaceUsed)} of it is reserved, `;
    return exhausted(
      false,
      `Some Windows driver models can address only the first 1 TiB: ${reserved}${low}${describeNeed(scene)}.${describePools(scene)}`,
    );
  }
  if (!refused) return clear(text);
  // A GPU may address less than the OS offers. That shows as large reservations failing while small ones work.
  if (
    needed >= GIB &&
    (scene.now.liveUncappedPools ?? 0) > 0 &&
    ranOut(scene, 'retry') &&
    worked(scene, 'capped-pool')
  ) {
    return exhausted(
      false,
      `The driver can't reserve another ${formatBytes(needed)}, though the OS has room (${usage} used) and a capped pool works.${describePools(scene)}`,
    );
  }
  return tight(`address space (${usage} used, yet a reservation of ${formatBytes(needed)} failed)`);
}

/** One driver call makes a few mappings, and undoes them when it fails. */
const MAPPINGS_PER_CALL = 8;

export function checkMapCount({ now, environment }: Scene): Assessment | undefined {
  const { mapCount, mapCountLimit } = now;
  if (environment.platform === 'win32' || mapCountLimit === 'unlimited') return undefined;
  if (mapCount === undefined || mapCountLimit === undefined) return unknown('memory mappings');
  const room = mapCountLimit - mapCount;
  const text = `memory mappings (${formatCount(mapCount)} of ${formatCount(mapCountLimit)})`;
  if (room > MAPPINGS_PER_CALL) return room < 32 * MAPPINGS_PER_CALL ? tight(text) : clear(text);
  return blame(room <= 1, {
    cause: 'map-count',
    headline: 'no memory mappings left',
    proof: `The process has ${formatCount(mapCount)} mappings, and vm.max_map_count is ${formatCount(mapCountLimit)}.`,
    remedy: 'Pin fewer, larger buffers and release those you are done with, or raise the vm.max_map_count sysctl.',
    text,
  });
}

function reservationWorked(scene: Scene, needed: number): boolean {
  return needed > 0 && worked(scene, 'reserve-address') && (scene.experiments['reserve-address']?.bytes ?? 0) >= needed;
}

function describeNeed(scene: Scene): string {
  if (scene.kind === 'start') return `, and starting the driver takes about ${formatBytes(START_ADDRESS_SPACE)}`;
  const need = neededAddressSpace(scene);
  if (!need) return '';
  const isUncappedPool = scene.kind === 'pool-create' && poolCap(scene) === 'unlimited';
  return `, and ${findLastingPool(scene)?.name ?? (isUncappedPool ? 'an uncapped pool' : scene.api)} needs ${formatBytes(need.bytes)}`;
}

function describePools({ now: { liveUncappedPools: count, uncappedPoolReservation: each } }: Scene): string {
  if (!count) return '';
  const pools = countOf(count, 'live uncapped pool');
  if (each === undefined) return ` The process has ${pools}.`;
  return count === 1 ? ` ${pools} reserves ${formatBytes(each)}.` : ` ${pools} reserve ${formatBytes(each)} each.`;
}

function involvesUncappedPools(scene: Scene): boolean {
  if (findLastingPool(scene)) return false;
  return (scene.now.liveUncappedPools ?? 0) > 0 || (scene.kind === 'pool-create' && poolCap(scene) === 'unlimited');
}

function adviseOnAddressSpace(scene: Scene): string {
  if (involvesUncappedPools(scene)) return 'Set maxSize on these pools, or destroy them.';
  if ((scene.now.livePools ?? 0) > 1)
    return 'Destroy the pools you are done with, or lower their maxSize: each reserves twice that.';
  return 'Find what reserves the address space and release it, or move this work to a fresh process.';
}
