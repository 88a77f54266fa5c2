import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { execa } from 'execa';
import { packageRoot } from '../harness/package.js';

export type Measured = {
  exitCode: number | undefined;
  stdout: string;
  stderr: string;
  durationMs: number;
  peakMiB: number;
};

export async function inScratch<Result>(work: (folder: string) => Promise<Result>): Promise<Result> {
  const folder = mkdtempSync(join(tmpdir(), 'pinprobe-bench-'));
  try {
    return await work(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Runs the built command line, which must exit with `expectedExit`. The peak is the harness's own resident memory. */
export function measureCli(args: string[], expectedExit = 0): Promise<Measured> {
  return inScratch(async (folder) => {
    const [hook, peak] = [join(folder, 'peak.mjs'), join(folder, 'peak.txt')];
    writeFileSync(
      hook,
      `import { writeFileSync } from 'node:fs';
      process.on('exit', () => writeFileSync(${JSON.stringify(peak)}, String(process.resourceUsage().maxRSS)));`,
    );
    const words = ['--import', pathToFileURL(hook).href, join(packageRoot(), 'dist/cli.js'), ...args];
    const { exitCode, stdout, stderr, durationMs } = await execa(process.execPath, words, { reject: false });
    if (exitCode !== expectedExit)
      throw new Error(`pinprobe ${args.join(' ').slice(0, 200)} exited ${exitCode}: ${stderr}`);
    return { exitCode, stdout, stderr, durationMs, peakMiB: Number(readFileSync(peak, 'utf8')) / 1024 };
  });
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return ((sorted[(sorted.length - 1) >> 1] ?? Number.NaN) + (sorted[sorted.length >> 1] ?? Number.NaN)) / 2;
}
