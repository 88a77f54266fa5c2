import type { Advice } from '../record/checkup.js';
import type { Environment } from '../record/environment.js';
import { formatBytes, formatCount } from '../text/format.js';
import { GIB } from '../text/quantity.js';

/** Limits of this machine that are known to end in an OOM or a skip, each with its fix. */
export function adviseOn({ counters, devices, wsl }: Environment): Advice[] {
  const { addressSpaceLimit, descriptorLimit, containerLimit, commitLimit, commitUsed, ramAvailable, ramTotal } =
    counters;
  const advice: Advice[] = [];
  const add = (topic: string, text: string): number => advice.push({ topic, text });

  if (typeof addressSpaceLimit === 'number') {
    add(
      'address-space-limit',
      `ulimit -v is ${formatBytes(addressSpaceLimit)}. CUDA starts with some 13 GiB of addresses, and an uncapped pool reserves twice the RAM. Set ulimit -v unlimited.`,
    );
  }
  if (typeof descriptorLimit === 'number' && descriptorLimit < 1024) {
    add(
      'descriptor-limit',
      `Only ${formatCount(descriptorLimit)} files can be open, and a pool allocation with none left is an OOM. Raise ulimit -n.`,
    );
  }
  if (typeof containerLimit === 'number' && containerLimit < (ramTotal ?? Number.POSITIVE_INFINITY)) {
    add(
      'container-limit',
      `A container or job limit holds memory to ${formatBytes(containerLimit)}, pinned memory included. Size buffers to that, not to the machine.`,
    );
  }
  if (typeof commitLimit === 'number' && commitUsed !== undefined && commitLimit - commitUsed < 2 * GIB) {
    add(
      'commit-limit',
      `Only ${formatBytes(Math.max(0, commitLimit - commitUsed))} of commit is left. Enlarge the page file or swap, or close other programs.`,
    );
  }
  if (ramAvailable !== undefined && ramAvailable < 2 * GIB) {
    add(
      'host-memory',
      `Only ${formatBytes(ramAvailable)} of RAM is available, so leaks, sweeps and large sizes will stop at the floor. Close other programs.`,
    );
  }
  if (wsl)
    add(
      'wsl-limit',
      'This is WSL, where pinning is reported to stop near 1 GiB in total. `pinprobe run --matrix sweep` measures it.',
    );
  for (const { ordinal, driverModel, support } of devices) {
    if (driverModel === 'WDDM')
      add('shared-gpu-budget', `GPU ${ordinal} uses WDDM, where pinning is reported to stop near half of RAM.`);
    if (driverModel === 'MCDM')
      add(
        'address-space',
        `GPU ${ordinal} uses MCDM, which is reported to have about 1 TiB of addresses. Give every pool a maxSize.`,
      );
    if (support['host-pool']?.answer === 'yes') continue;
    // No driver gives pools to a device that has none at all, as under TCC.
    const update = support['device-pool']?.answer === 'no' ? '' : ' A CUDA 13 driver has host pools.';
    add(
      'allocator',
      `The default matrix may be skipped on GPU ${ordinal}: ${support['host-pool']?.reason}. \`pinprobe run --matrix auto\` tests what it has.${update}`,
    );
  }
  return advice;
}
