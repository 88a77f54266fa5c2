import { copyFileSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { errorCode, reasonOf, UserError } from '../errors.js';
import { type BuildOptions, buildPart } from './build.js';
import { BuildError } from './error.js';
import { PARTS, type Part, partFileName } from './parts.js';
import { readSources, writeSources } from './sources.js';
import { systemOf } from './target.js';

export type Exported = { compiler: string; files: Record<Part, string>; sourceFolder: string; logFile: string };

/** Fills `out` with every part, `source/` and `build.log`. A failed build throws, and still leaves those last two. */
export async function exportParts({ target = 'host', out, signal }: BuildOptions & { out: string }): Promise<Exported> {
  const parts = Object.keys(PARTS) as Part[];
  const files = Object.fromEntries(parts.map((part) => [part, join(out, partFileName(part, target))]));
  const exported = {
    compiler: '',
    files,
    sourceFolder: join(out, 'source'),
    logFile: join(out, 'build.log'),
  } as Exported;
  const logs: string[] = [];
  try {
    mkdirSync(out, { recursive: true });
    for (const part of parts) {
      // An earlier build's executable must not pass for this one's.
      rmSync(exported.files[part], { force: true });
      writeSources(readSources(PARTS[part].folders, systemOf(target)), exported.sourceFolder);
    }
    try {
      for (const part of parts) {
        const { path, log, compiler } = await buildPart(part, { target, signal });
        logs.push(log);
        copyFileSync(path, exported.files[part]);
        exported.compiler = compiler;
      }
    } catch (error) {
      logs.push(error instanceof BuildError ? error.log : `${reasonOf(error)}\n`);
      throw error;
    } finally {
      writeFileSync(exported.logFile, logs.join('\n'));
    }
  } catch (error) {
    if (signal?.aborted || !errorCode(error)) throw error;
    throw new UserError(`Cannot write the build to ${out}: ${reasonOf(error)}.`);
  }
  return exported;
}
