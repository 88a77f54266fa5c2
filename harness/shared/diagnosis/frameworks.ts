// All that the harness knows of each framework: how to recognize it and its pins, and what to advise.

import type { LedgerFacts } from '../record/ledger.js';

export type Framework = {
  name: string;
  /** The path of its library, with forward slashes. The first group is the folder of installed packages. */
  library: RegExp;
  /** The folder of its distribution. The first group is the version. */
  distribution?: RegExp;
  /** The driver calls through which it pins. */
  calls: string[];
  /** The file names of its libraries that make those calls. */
  callers?: RegExp;
  /** The `library` of its Python frames. */
  frames?: string;
  /** It keeps freed buffers pinned for reuse, so the driver hears of a block once, however often it changes hands. */
  hasCache?: true;
  /** How to give the idle part of its cache back. */
  emptyCache?: Advice;
  /** Set if it rounds requests up to a power of two. */
  stopRounding?: Advice;
  pinLess?: string;
  /** In the path of its own keeper of the buffers of past copies, which it releases only at its next allocation. */
  finishedCopies?: RegExp;
  /** What it takes for a release to reach the driver. */
  afterRelease?: string;
  /** A limit of its own allocator, at which no driver call fails. */
  limit?: {
    variable: string;
    defaultGib: number;
    /** Its error for any of its allocators. */
    error: RegExp;
    /** A message that names one of them, and one that names that of pinned memory. */
    anyAllocator: RegExp;
    hostAllocator: RegExp;
  };
  /** Its cache of GPU memory. */
  gpu?: {
    /** The file names of its libraries that allocate for it. */
    callers: RegExp;
    /** The inspector can list the blocks that it has handed out. */
    listsBlocks?: true;
    emptyCache: string;
    lessFragments: string;
    limit: {
      /** Its error at its own limit. The first group, if any, is that limit, and that of `request` is what was asked for. */
      error: RegExp;
      request: RegExp;
      variables: string[];
      /** What sets the limit where no variable does. */
      setting: string;
      raise: string;
    };
  };
};

/** The first entry that the version has reached applies. An unknown version gets the one that is marked, or the last. */
type Advice = { since?: string; isUsual?: true; text: string }[];

const LLAMA_SWITCH = 'llama.cpp pins nothing with GGML_CUDA_NO_PINNED=1.';
const FIT_POWER_OF_TWO = 'Ask for sizes at or just below a power of two, or slice several buffers from one';

export const FRAMEWORKS: readonly Framework[] = [
  {
    name: 'PyTorch',
    library: /^(?:(.*)\/torch\/lib\/|.*\/)(?:lib)?torch_cuda\.[^/]*$/,
    distribution: /^torch-(\d.*)\.dist-info$/,
    // The second with `pinned_use_cuda_host_register`.
    calls: ['cuMemHostAlloc', 'cuMemHostRegister'],
    callers: /^(?:lib)?torch_c(?:uda|pu)\./,
    hasCache: true,
    emptyCache: [
      // torch.accelerator.empty_host_cache(), from 2.12, does nothing until torch.cuda is initialized.
      { since: '2.5', isUsual: true, text: 'Call torch._C._host_emptyCache()' },
      { text: 'Upgrade to PyTorch 2.5, the first that can empty this cache, and call torch._C._host_emptyCache()' },
    ],
    stopRounding: [
      // An older version may reject the key.
      { since: '2.13', text: 'Set pinned_max_round_threshold_mb:1 in PYTORCH_CUDA_ALLOC_CONF' },
      { text: FIT_POWER_OF_TWO },
    ],
    pinLess: 'PyTorch pins nothing with pin_memory=False and non_blocking=False.',
    gpu: {
      callers: /^(?:lib)?c10_cuda\./,
      listsBlocks: true,
      emptyCache: 'Call torch.cuda.empty_cache() when PyTorch is done with a large step.',
      lessFragments:
        'Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True. torch.cuda.memory._dump_snapshot() shows the pieces.',
      limit: {
        error: /([\d.]{1,20} (?:bytes|[KMG]iB)) allowed;/,
        request: /Tried to allocate ([\d.]+ \w+)/,
        variables: [],
        setting: 'torch.cuda.set_per_process_memory_fraction()',
        raise: 'Raise that fraction.',
      },
    },
  },
  {
    name: 'CuPy',
    library: /^(.*)\/cupy\/cuda\/pinned_memory\.[^/]*$/,
    distribution: /^cupy(?:_cuda\w+)?-(\d.*)\.dist-info$/,
    calls: ['cuMemHostAlloc'],
    callers: /^(?:runtime|pinned_memory)\./,
    frames: 'cupy',
    finishedCopies: /_EventWatcher/,
    hasCache: true,
    emptyCache: [{ text: 'Call cupy.get_default_pinned_memory_pool().free_all_blocks()' }],
    stopRounding: [{ text: 'Call cupy.cuda.set_pinned_memory_allocator(None)' }],
    gpu: {
      callers: /^runtime\.(?:cp|abi3)/,
      listsBlocks: true,
      emptyCache: 'Call cupy.get_default_memory_pool().free_all_blocks() when CuPy is done with a large step.',
      lessFragments: 'Allocate the largest arrays first, or use cupy.cuda.MemoryAsyncPool.',
      limit: {
        error: /limit set to: ([\d,]+) bytes/,
        request: /allocating ([\d,]+) bytes/,
        variables: ['CUPY_GPU_MEMORY_LIMIT'],
        setting: "the pool's set_limit()",
        raise: 'Raise that limit.',
      },
    },
  },
  {
    name: 'numba',
    library: /^(.*)\/numba\/_helperlib\.[^/]*$/,
    distribution: /^numba-(\d.*)\.dist-info$/,
    calls: ['cuMemHostAlloc', 'cuMemHostRegister'],
    frames: 'numba',
    afterRelease: 'numba queues its frees until cuda.current_context().memory_manager.deallocations.clear().',
  },
  {
    name: 'JAX',
    library: /^(.*)\/jax_plugins\/[^/]*\/xla_cuda_plugin\.[^/]*$/,
    distribution: /^jax-(\d.*)\.dist-info$/,
    calls: ['cuMemHostAlloc'],
    callers: /^xla_cuda_plugin\./,
    frames: 'jax',
    hasCache: true,
    pinLess: 'JAX pins no more than XLA_PJRT_GPU_HOST_MEMORY_LIMIT_GB.',
    limit: {
      variable: 'XLA_PJRT_GPU_HOST_MEMORY_LIMIT_GB',
      defaultGib: 64,
      error: /RESOURCE.EXHAUSTED/i,
      anyAllocator: /_bfc\b/,
      hostAllocator: /xla_gpu_host_bfc|RESOURCE_EXHAUSTED.{0,100}(?:host memory|pinned_host)/i,
    },
    gpu: {
      callers: /^xla_cuda_plugin\./,
      emptyCache: 'Set XLA_PYTHON_CLIENT_PREALLOCATE=false, or lower XLA_PYTHON_CLIENT_MEM_FRACTION.',
      lessFragments: 'Allocate the largest arrays first, or set XLA_PYTHON_CLIENT_ALLOCATOR=cuda_async.',
      limit: {
        error: /RESOURCE.EXHAUSTED/i,
        request: /allocate (?:request for )?([\d.]+ ?\w+)/,
        variables: ['XLA_PYTHON_CLIENT_MEM_FRACTION', 'XLA_CLIENT_MEM_FRACTION'],
        setting: 'the default of XLA_PYTHON_CLIENT_MEM_FRACTION, which preallocates 75% of the GPU',
        raise: 'Raise XLA_PYTHON_CLIENT_MEM_FRACTION.',
      },
    },
  },
  {
    name: 'llama.cpp',
    library: /ggml-cuda\.[^/]*$/,
    calls: ['cuMemHostAlloc'],
    callers: /ggml-cuda\./,
    pinLess: LLAMA_SWITCH,
  },
];

/** PyTorch's loader of batches. */
export const DATA_LOADER = {
  thread: "a DataLoader's pin-memory thread",
  /** In the path of a keeper of the batches that it has fetched ahead. */
  queue: /_data_queue|_task_info|DataLoaderIter/,
  fetchLess: "Lower the DataLoader's prefetch_factor or num_workers.",
};

/**
 * Libraries that decide for themselves what to pin, each with its own switch or cap, as its source has it. `code` matches
 * the package, file or module of one of its frames. `api` is set where the switch concerns only that call.
 */
const SWITCHES: readonly { code: RegExp; api?: string; text: string }[] = [
  {
    code: /(?:^|\/)vllm(?:\/|$)/,
    text: 'vLLM pins no offloaded weights with VLLM_WEIGHT_OFFLOADING_DISABLE_PIN_MEMORY=1, and --kv-offloading-size sets how much KV cache it offloads.',
  },
  { code: /(?:^|\/)sglang(?:\/|$)/, text: "SGLang's --hicache-size sets the size of its host KV cache." },
  {
    code: /(?:^|\/)deepspeed(?:\/|$)/,
    text: 'DeepSpeed offloads to pageable memory with "pin_memory": false in offload_optimizer and offload_param.',
  },
  { code: /(?:^|\/)comfy\/[^/]+\.py$/, text: 'ComfyUI pins nothing with --disable-pinned-memory.' },
  { code: /(?:^|\/)libnccl\./, api: 'cuMemCreate', text: 'NCCL avoids this call with NCCL_CUMEM_HOST_ENABLE=0.' },
  { code: /ggml-cuda\./, api: 'cuMemHostAlloc', text: LLAMA_SWITCH },
];

/** A sentence for each library with a switch that took part in one of these pins. One that is only loaded has no say. */
export function listSwitches({ stacks }: LedgerFacts, pins: readonly Pin[]): string[] {
  const listCode = ({ stack = -1 }: Pin): (string | undefined)[] => [
    stacks[stack]?.calledThrough,
    ...(stacks[stack]?.frames ?? []).flatMap(({ library, file, module }) => [library, file, module]),
  ];
  return SWITCHES.filter(({ code, api }) =>
    pins.some(
      (pin) => (!api || api === pin.api) && listCode(pin).some((name) => code.test(name?.replaceAll('\\', '/') ?? '')),
    ),
  ).map(({ text }) => text);
}

/** A pin, or a block from a cache. `stack` is an index into the ledger's stacks. */
export type Pin = {
  stack?: number | undefined;
  api?: string | undefined;
  cache?: string | undefined;
  device?: string | undefined;
};

/** The framework that made this pin. Undefined for one of the user's own. */
export function findFramework({ stacks, frameworks, caches }: LedgerFacts, pin: Pin): Framework | undefined {
  if (pin.cache) return FRAMEWORKS.find(({ name }) => name === pin.cache);
  const { calledThrough, frames = [] } = stacks[pin.stack ?? -1] ?? {};
  const possible = FRAMEWORKS.filter(
    ({ name, calls }) => calls.includes(pin.api ?? '') && frameworks.some((loaded) => loaded.name === name),
  );
  return (
    possible.find(({ callers }) => calledThrough && callers?.test(calledThrough)) ??
    possible.find((framework) => framework.frames && framework.frames === frames[0]?.library) ??
    // With no caller known, any cache that went unwatched may have made it.
    possible.find(({ name, hasCache }) => !calledThrough && hasCache && !isWatched(caches, name))
  );
}

/** The framework whose cache made this pin unwatched, so that the block may be idle or may have changed hands. */
export function findUnwatchedCache(ledger: LedgerFacts, pin: Pin): Framework | undefined {
  if (pin.device !== undefined) {
    const framework = findGpuCache(ledger, pin);
    return framework && !ledger.gpuCaches?.includes(framework.name) ? framework : undefined;
  }
  const framework = findFramework(ledger, pin);
  // A cache that is watched may have pinned this before the tracer found it.
  return framework?.hasCache && !(pin.cache && isWatched(ledger.caches, framework.name)) ? framework : undefined;
}

/** The framework whose cache made this allocation of GPU memory. What comes from the driver's pools is not cached. */
export function findGpuCache({ stacks }: LedgerFacts, { stack, api }: Pin): Framework | undefined {
  const caller = api === 'cuMemAlloc' || api === 'cuMemCreate' ? stacks[stack ?? -1]?.calledThrough : undefined;
  return FRAMEWORKS.find(({ gpu }) => caller && gpu?.callers.test(caller));
}

/** Whether one of NVIDIA's libraries allocated this GPU memory for itself. It goes with a handle, which frameworks keep. */
export function isWorkspace({ stacks }: LedgerFacts, { stack, device }: Pin): boolean {
  const libraries = /^(?:lib)?(?:cublas|cudnn|cufft|curand|cusolver|cusparse|cutensor|nccl)[\w.]*\.(?:so|dll)\b/i;
  return device !== undefined && libraries.test(stacks[stack ?? -1]?.calledThrough ?? '');
}

function isWatched(caches: LedgerFacts['caches'], wanted: string): boolean {
  return caches.some(({ name, problem }) => name === wanted && !problem);
}

/** The words for the version that the program had loaded, without a full stop. */
export function advise(
  { frameworks }: LedgerFacts,
  framework: Framework | undefined,
  topic: 'emptyCache' | 'stopRounding',
): string | undefined {
  const advice = framework?.[topic] ?? [];
  const version = frameworks.find(({ name }) => name === framework?.name)?.version;
  const fits = ({ since, isUsual }: Advice[number]): boolean =>
    !since || (version ? version.localeCompare(since, 'en', { numeric: true }) >= 0 : isUsual === true);
  return advice.find(fits)?.text;
}
