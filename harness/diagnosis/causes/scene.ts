// The facts of one OOM, and what the failed call needed, in the form that the checks read.
import type { Environment } from '../../record/environment.js';
import type { Call, Experiment, ExperimentName, Snapshot } from '../../record/evidence.js';
import type { CaseRecord } from '../../record/schema.js';
import { CUDA_ERROR_OUT_OF_MEMORY } from '../../record/vocabulary.js';
import { GIB, MIB } from '../../text/quantity.js';

export type CallKind = 'start' | 'pool-create' | 'pool-alloc' | 'alloc' | 'register' | 'reserve' | 'other';

export type Scene = {
  result: CaseRecord;
  environment: Environment;
  api: string;
  kind: CallKind;
  /** Undefined when the call wants no memory of its own, or nobody knows where. */
  location: 'host' | 'device' | undefined;
  /** What the call asked for. Undefined for one that allocates nothing by size, such as a copy. */
  bytes: number | undefined;
  start: Snapshot;
  now: Snapshot;
  experiments: Partial<Record<ExperimentName, Experiment>>;
  driverModel: string | undefined;
};

const KINDS: readonly [RegExp, CallKind, Scene['location']][] = [
  [/^cu(Init|DevicePrimaryCtxRetain|CtxCreate)$/, 'start', undefined],
  [/^cu(MemPoolCreate|MemGet(Default)?MemPool)$/, 'pool-create', undefined],
  [/^cuDeviceGet(Default)?MemPool$/, 'pool-create', 'device'],
  [/^cuMemAllocFromPoolAsync$/, 'pool-alloc', undefined],
  [/^cuMemAllocAsync$/, 'pool-alloc', 'device'],
  [/^cuGraphAddMemAllocNode$/, 'reserve', undefined],
  [/^(cuMemHostAlloc|cuMemAllocHost|allocatePages)$/, 'alloc', 'host'],
  [/^cuMemAlloc(Pitch)?$/, 'alloc', 'device'],
  [/^cuMemCreate$/, 'alloc', undefined],
  [/^cuMemHostRegister$/, 'register', 'host'],
  [/^cuMem(AddressReserve|AllocManaged)$/, 'reserve', undefined],
];

const SIZED: readonly CallKind[] = ['pool-alloc', 'alloc', 'register', 'reserve'];

export function readScene(result: CaseRecord, environment: Environment): Scene {
  const { boundary, evidence } = result;
  const api = boundary?.api ?? 'the call';
  const [, kind = 'other', usualLocation] = KINDS.find(([pattern]) => pattern.test(api)) ?? [];
  const takesMemory = kind !== 'other' && kind !== 'start' && kind !== 'reserve';
  return {
    result,
    environment,
    api,
    kind,
    location: takesMemory ? (evidence?.location ?? readLocation(boundary) ?? usualLocation) : undefined,
    bytes: SIZED.includes(kind) ? boundary?.bytes : undefined,
    start: evidence?.start ?? {},
    now: evidence?.failure ?? {},
    experiments: Object.fromEntries(evidence?.experiments?.map((experiment) => [experiment.name, experiment]) ?? []),
    driverModel: environment.devices.find(({ ordinal }) => ordinal === result.device)?.driverModel,
  };
}

function readLocation(call: Call | null): Scene['location'] {
  const location = call?.args.location?.toLowerCase() ?? '';
  if (/^(host|numa)/.test(location)) return 'host';
  return location.startsWith('device') ? 'device' : undefined;
}

export function worked(scene: Scene, name: ExperimentName): boolean {
  return scene.experiments[name]?.status === 0;
}

/** It ran out of memory too. Any other status, a hang or a crash proves nothing. */
export function ranOut(scene: Scene, name: ExperimentName): boolean {
  return scene.experiments[name]?.status === CUDA_ERROR_OUT_OF_MEMORY;
}

/** A pool's cap rounds up to this, and a pool grows by it. */
const POOL_GRAIN = 32 * MIB;

export function roundToPoolGrain(bytes: number): number {
  return Math.ceil(bytes / POOL_GRAIN) * POOL_GRAIN;
}

/** The new memory that the call needed at `location`. 0 when it asked for none there. */
export function neededMemory(scene: Scene, location: 'host' | 'device'): number {
  const { kind, bytes, now } = scene;
  if (bytes === undefined || scene.location !== location) return 0;
  // Pages that are already resident take no more RAM when they are registered.
  if (kind === 'register') return Math.max(0, bytes - (now.resident ?? bytes));
  return kind === 'pool-alloc' ? poolGrowth(now, bytes) : bytes;
}

/** How much a pool has to grow to serve `bytes`. */
function poolGrowth(now: Snapshot, bytes: number): number {
  const spare = now.poolReserved === undefined || now.poolUsed === undefined ? 0 : now.poolReserved - now.poolUsed;
  return roundToPoolGrain(Math.max(0, bytes - spare));
}

export const START_ADDRESS_SPACE = 13 * GIB;

/** The address space that the call needed. `sure` is false where the driver may have had it in hand already. */
export function neededAddressSpace(scene: Scene): { bytes: number; sure: boolean } | undefined {
  const { kind, bytes, now, start } = scene;
  if (kind === 'start') {
    const taken = (now.addressSpaceUsed ?? 0) - (start.addressSpaceUsed ?? now.addressSpaceUsed ?? 0);
    return { bytes: Math.max(START_ADDRESS_SPACE - taken, 2 * POOL_GRAIN), sure: true };
  }
  const lasting = findLastingPool(scene);
  if (lasting) return lasting;
  if (kind === 'pool-create') {
    const reservation = poolReservation(scene);
    return reservation === undefined ? undefined : { bytes: reservation, sure: true };
  }
  if (bytes === undefined) return undefined;
  if (kind === 'pool-alloc' && poolGrowth(now, bytes) === 0) return undefined;
  return { bytes, sure: kind === 'alloc' || kind === 'reserve' };
}

const DEVICE_POOL = /^cu(MemAllocAsync|DeviceGet(Default)?MemPool)$/;
const GRAPH_POOL = /^cuGraphAddMemAllocNode$/;

/** The driver's own pool that the call was the first to use. Each reserves twice the GPU's memory, for good. */
export function findLastingPool({ api, result, now, start }: Scene) {
  const wasUsed = (calls: RegExp): boolean =>
    result.lastCalls.some((call) => calls.test(call.api) && call.status === 0);
  const calls = [DEVICE_POOL, GRAPH_POOL].find((each) => each.test(api));
  const memory = now.gpuTotal ?? start.gpuTotal;
  if (!calls || memory === undefined || wasUsed(calls)) return undefined;
  const others = [DEVICE_POOL, GRAPH_POOL].filter(wasUsed).length;
  return {
    name: calls === GRAPH_POOL ? 'the graph pool' : "the device's default pool",
    bytes: 2 * memory,
    sure: (now.addressSpaceUsed ?? Infinity) < 2 * memory * (others + 1),
  };
}

/** The `maxSize` of the pool that the call used or tried to create. Undefined when it is not known. */
export function poolCap({ now, result, api }: Scene): number | 'unlimited' | undefined {
  if (now.poolCap !== undefined) return now.poolCap === 0 ? 'unlimited' : now.poolCap;
  if (/Get(Default)?MemPool$/.test(api)) return 'unlimited';
  if (api !== 'cuMemPoolCreate') return undefined;
  const [, digits, unit] = /^(\d+)([KMGTP]iB)?$/.exec(result.boundary?.args.maxSize ?? '') ?? [];
  if (digits === undefined) return result.boundary?.args.maxSize === 'none' ? 'unlimited' : undefined;
  return Number(digits) * 1024 ** (unit ? 'KMGTP'.indexOf(unit.charAt(0)) + 1 : 0) || 'unlimited';
}

/** A pool reserves twice its cap, or twice all the memory there is at its location. */
function poolReservation(scene: Scene): number | undefined {
  const cap = poolCap(scene);
  if (cap !== 'unlimited') return cap === undefined ? undefined : 2 * roundToPoolGrain(cap);
  const { now, start, location } = scene;
  const memory = location === 'device' ? (now.gpuTotal ?? start.gpuTotal) : (now.ramTotal ?? start.ramTotal);
  return now.uncappedPoolReservation ?? (memory === undefined ? undefined : 2 * memory);
}
