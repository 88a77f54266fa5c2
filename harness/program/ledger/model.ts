// One process's ledger, as the reducers see it. probe-cpp/ledger/format.h describes the file.

import type { Amount, Owner } from '../../shared/record/ledger.js';
import type { TestPlace } from '../../shared/record/test.js';

export type Memory = 'pinned' | 'gpu' | 'managed';

/** Who made a call, or has a block. */
export type Holder = {
  /** An index into the ledger's `stacks`. */
  stack: number;
  /** Absent for the process itself, and for idle memory. */
  owner?: (Owner & Pick<TestPlace, 'phase'>) | undefined;
  /** Empty for a block from a cache. */
  api: string;
  /** The framework whose cache the memory is in or came from. */
  cache?: string | undefined;
  isIdle: boolean;
  memory: Memory;
  /** Only for GPU memory. */
  device?: string | undefined;
};

export type Change = Amount & {
  /** The memory went with its context, and was never freed. */
  isContextEnd: boolean;
  timeNs: number;
  step: number;
  /** Absent or 0 unless the change is of one buffer. */
  address?: number;
  holder: Holder;
  roundingBytes: number;
};

/** Thinning left out the changes in this span of time, during which the total stayed within these bounds. */
export type Range = { memory: Memory; sinceNs: number; untilNs: number; leastBytes: number; mostBytes: number };

export type FailureRecord = {
  timeNs: number;
  holder: Holder;
  status: number;
  bytes: number;
  /** The trace has its evidence under this number. */
  number: number | undefined;
};

export type Contents = {
  /** Each is a frame, and the stack that called it. Entry 0 is the empty stack. */
  stacks: { callers: number[]; frames: string[] };
  /** By their numbers in the ledger. */
  holders: Holder[];
  /** `KEY=VALUE` facts about the process. A key may have several values. */
  notes: [key: string, value: string][];
  /** Changes are decoded when asked for, since there can be a hundred thousand. They are in order of time. */
  changeCount: number;
  changeAt: (index: number) => Change;
  ranges: Range[];
  /** Buffers that are no leak, although no free of theirs succeeded. They are in no total. */
  givenUp: Change[];
  failedCalls: FailureRecord[];
  failedFrees: FailureRecord[];
  /** When pytest had torn everything down. Only under `--max-leak`. */
  sessionEndNs: number | undefined;
  /** When Python's main module and its threads had ended, before the interpreter shut down. */
  mainEndNs: number | undefined;
  /** What the Python inspector found, oldest first. */
  keepers: { timeNs: number; memory: Memory; json: string }[];
  /** How full a GPU was just after each failure. */
  gauges: { timeNs: number; json: string }[];
  /** Python raised an error about memory, and no call had failed. */
  reportedOoms: FailureRecord[];
};

export type Ledger = Contents & {
  processId: number;
  /** `rank 1`, `gw0` or `pid 4021`. */
  name: string;
  startNs: number;
  /** The last time that it is known to have been running. */
  runningUntilNs: number;
  /** The first time that it is known to have ended, or Infinity. What it held counts until then. */
  goneNs: number;
  /** It ran its exit handlers. */
  exited: boolean;
  stepCount: number;
  failedFreeCount: number;
  /** What is missing from it, as words that follow "the ledger of pid 12". */
  gap: string | undefined;
};

export function emptyContents(): Contents {
  return {
    stacks: { callers: [0], frames: [''] },
    holders: [UNKNOWN_HOLDER],
    notes: [],
    changeCount: 0,
    changeAt: () => {
      throw new RangeError('The ledger has no such change.');
    },
    ranges: [],
    givenUp: [],
    failedCalls: [],
    failedFrees: [],
    sessionEndNs: undefined,
    mainEndNs: undefined,
    keepers: [],
    gauges: [],
    reportedOoms: [],
  };
}

export const UNKNOWN_HOLDER: Holder = { stack: 0, api: '', isIdle: false, memory: 'pinned' };

/** The same ledger with only one kind of memory in it. Every reducer works on such a view. */
export function selectMemory(ledger: Ledger, memory: Memory): Ledger {
  const view = {
    ...ledger,
    ranges: ledger.ranges.filter((range) => range.memory === memory),
    keepers: ledger.keepers.filter((walk) => walk.memory === memory),
  };
  const isOfKind = (holder: Holder): boolean => holder.memory === memory;
  if (ledger.holders.every(isOfKind)) return view;
  const indexes: number[] = [];
  const hasAny = ledger.holders.some(isOfKind);
  for (let index = 0; hasAny && index < ledger.changeCount; index++)
    if (isOfKind(ledger.changeAt(index).holder)) indexes.push(index);
  return { ...view, changeCount: indexes.length, changeAt: (index) => ledger.changeAt(indexes[index] ?? 0) };
}

export function listNotes(ledgers: readonly Ledger[], wanted: string): string[] {
  return ledgers.flatMap(({ notes }) => notes.flatMap(([key, value]) => (key === wanted ? value : [])));
}

/** How a process was started. Only a gate on leaks has that noted. */
export type Invocation = { words: string[]; folder: string };

export function readInvocation(ledger: Ledger): Invocation {
  const read = (key: string): string | undefined => listNotes([ledger], key)[0];
  return { words: read('command')?.split('\x1f') ?? [], folder: read('folder') ?? '' };
}

/** `unit --all`, or `python train.py (rank 1)`. */
export function formatProcess(ledger: Ledger): string {
  const [program, ...words] = readInvocation(ledger).words;
  if (!program) return ledger.name;
  const command = [program.replace(/^.*[\\/]/, ''), ...words].join(' ').replace(/\s+/g, ' ');
  return ledger.name === `pid ${ledger.processId}` ? command : `${command} (${ledger.name})`;
}

/** Processes that see different GPUs give one of them different numbers. */
export function nameDevice(notes: Contents['notes'], ordinal: number): string {
  const visible = notes.find(([key]) => key === 'variable.CUDA_VISIBLE_DEVICES')?.[1];
  return visible?.split(',')[ordinal]?.trim() || String(ordinal);
}

export function testOf({ owner }: Holder): TestPlace | undefined {
  return owner?.kind === 'test' ? { name: owner.name, ...(owner.phase && { phase: owner.phase }) } : undefined;
}
