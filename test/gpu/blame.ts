// A stale error in PyTorch, and JAX at its own limit. It needs what holders.ts needs, and JAX with its CUDA plugin.
import { deepStrictEqual, match, ok } from 'node:assert';
import { checkPrograms, lineOf, python } from './side-by-side.js';

const MIB = 2 ** 20;

await checkPrograms({
  'a stale error': [
    python('stale_error.py'),
    ({ record: { cases }, staleError }) => {
      deepStrictEqual([cases[0].boundary?.api, cases[0].boundary?.bytes], ['cuMemHostRegister', 256 * MIB]);
      deepStrictEqual(
        [staleError?.pin.place, staleError?.reportedAt?.line],
        [`stale_error.py:${lineOf('stale_error.py', '# pin')} in <module>`, lineOf('stale_error.py', '# launch')],
      );
    },
    { refuseAbove: '200MiB' },
  ],
  'the advice for it': [
    python('stale_error.py', 'clear'),
    ({ record, handledOoms }) => deepStrictEqual([record.result, handledOoms?.count], ['passed', 1]),
    { refuseAbove: '200MiB' },
  ],
  "JAX's limit": [
    python('jax_offloads.py'),
    ({ record: { cases }, pinned }) => {
      deepStrictEqual(cases[0].explanation?.cause, 'framework-limit');
      match(cases[0].explanation.summary, /XLA_PJRT_GPU_HOST_MEMORY_LIMIT_GB sets it to 1 GiB/);
      deepStrictEqual(pinned.holders[0].bytes, 1024 * MIB);
      ok(pinned.holders[0].stack.some(({ file }) => file === 'jax_offloads.py'));
    },
    { env: { XLA_PJRT_GPU_HOST_MEMORY_LIMIT_GB: '1', XLA_PYTHON_CLIENT_PREALLOCATE: 'false' } },
  ],
});
