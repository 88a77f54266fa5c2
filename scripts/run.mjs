// Runs a TypeScript program of this repository: node scripts/run.mjs bench/main.ts [ARGS...]
// Its bundle stays in .cache/programs/, and needs only Node, so it also runs where nothing can be installed.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';
import { root, selfContained } from './bundling.mjs';
import './build.mjs';

const [entry] = process.argv.splice(2, 1);
const outfile = join(root, '.cache/programs', `${entry.replace(/\.ts$/, '').replace(/\W/g, '-')}.mjs`);
await build({ ...selfContained, entryPoints: [entry], outfile, external: ['playwright-core'] });
await import(pathToFileURL(outfile).href);
