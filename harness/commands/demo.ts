// The demo's second part: traces a small C++ program that leaks, on the simulator.

import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Frame } from '../record/frame.js';
import type { RunRecord } from '../record/schema.js';
import { cached } from '../toolchain/cache.js';
import { compileAndLink } from '../toolchain/compile.js';
import { findCompiler } from '../toolchain/compiler.js';
import { commandLines } from '../toolchain/flags.js';
import { sourceRoot } from '../toolchain/sources.js';

/** Room for the program's weights, one batch and 40 of the buffers that it leaks. */
export const LEAK_MACHINE = 'pinned-limit=128MiB';
const LEAKED_BUFFERS = 41;

/** Throws a UserError where the program cannot be compiled. */
export async function buildLeakyProgram(
  signal: AbortSignal | undefined,
): Promise<{ path: string; sourceFolder: string }> {
  const compiler = await findCompiler();
  const lines = commandLines(compiler, {
    kind: 'executable',
    flags: compiler.dialect === 'msvc' ? ['/Z7', '/Od'] : ['-g', '-O0'],
  });
  const sourceFolder = join(sourceRoot(), 'demo');
  const source = join(sourceFolder, 'leaky.cpp');
  const output = compiler.system === 'windows' ? 'leaky.exe' : 'leaky';
  const key = createHash('sha256').update(JSON.stringify([compiler.identity, source, readFileSync(source, 'utf8')]));
  // It is linked where it stays, because on Windows its line numbers are in a file beside it.
  const entry = await cached(`demo-${key.digest('hex').slice(0, 20)}`, [output], async (folder) => {
    await compileAndLink({ compiler, lines, folder, units: [source], output, signal });
  });
  return { path: join(entry, output), sourceFolder };
}

/** The frame that pinned the leaked buffers, when they lead the holders at the OOM. */
export function findLeak({ cases }: RunRecord): Frame | undefined {
  const pinned = cases[0]?.program?.pinned;
  const [largest] = pinned?.holders ?? [];
  return pinned?.at === 'oom' && largest?.count === LEAKED_BUFFERS
    ? largest.stack.find(({ library }) => !library)
    : undefined;
}
