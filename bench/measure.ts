import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { execa } from 'execa';
import { packageRoot } from '../harness/package.js';
import { inScratch } from '../harness/scratch.js';

export type Measured = { stdout: string; durationMs: number; cpuMs: number; peakMiB: number };

/** Runs the built command line, which must exit with `expectedExit`. The peak is the harness's own resident memory. */
export function measureCli(args: string[], expectedExit = 0): Promise<Measured> {
  return inScratch('bench', async (folder) => {
    const [hook, usageFile] = [join(folder, 'usage.mjs'), join(folder, 'usage.json')];
    writeFileSync(
      hook,
      `import { writeFileSync } from 'node:fs';
      process.on('exit', () => writeFileSync(${JSON.stringify(usageFile)}, JSON.stringify(process.resourceUsage())));`,
    );
    const words = ['--import', pathToFileURL(hook).href, join(packageRoot(), 'dist/cli.js'), ...args];
    const { exitCode, stdout, stderr, durationMs } = await execa(process.execPath, words, { reject: false });
    if (exitCode !== expectedExit)
      throw new Error(`pinprobe ${args.join(' ').slice(0, 200)} exited ${exitCode}: ${stderr}`);
    const { userCPUTime, systemCPUTime, maxRSS }: NodeJS.ResourceUsage = JSON.parse(readFileSync(usageFile, 'utf8'));
    return { stdout, durationMs, cpuMs: (userCPUTime + systemCPUTime) / 1000, peakMiB: maxRSS / 1024 };
  });
}
