// Bundles the command line and the library into dist/. One file starts in a third of the time that its modules take.
import { randomUUID } from 'node:crypto';
import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('..', import.meta.url));
const common = {
  absWorkingDir: root,
  bundle: true,
  platform: 'node',
  format: 'esm',
  target: 'node20.19',
  write: false,
};
// Some dependencies are CommonJS, and call `require` for Node's own modules.
const banner = {
  js: "import { createRequire as makeRequire } from 'node:module';\nconst require = makeRequire(import.meta.url);",
};

const results = await Promise.all([
  build({ ...common, entryPoints: ['harness/cli/bin.ts'], outfile: 'dist/cli.js', banner }),
  build({ ...common, entryPoints: ['harness/index.ts'], outfile: 'dist/index.js', packages: 'external' }),
]);

mkdirSync(new URL('../dist', import.meta.url), { recursive: true });
for (const { path, contents } of results.flatMap((result) => result.outputFiles)) {
  // Replaced whole, since a pinprobe may be starting from it.
  const temporary = `${path}.${randomUUID()}`;
  writeFileSync(temporary, contents, { mode: 0o755 });
  renameSync(temporary, path);
}
