// Makes the README's picture: the answer and the matrix of a run's report.html.
import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { startChromium } from './chromium.mjs';

const DEFAULT_PICTURE = fileURLToPath(new URL('../docs/report.png', import.meta.url));
const BOTTOM = `Math.ceil((document.getElementById('matrix') ?? document.getElementById('answer')).getBoundingClientRect().bottom) + 12`;

try {
  await takeScreenshot(...process.argv.slice(2));
} catch (error) {
  console.error(error.message);
  process.exitCode = 2;
}

async function takeScreenshot(folder, picture = DEFAULT_PICTURE) {
  if (!folder) throw new Error('Usage: node scripts/screenshot.mjs RUN_FOLDER [PICTURE.png]');
  const report = resolve(folder, 'report.html');
  if (!existsSync(report)) throw new Error(`There is no report.html in ${folder}. Name the output folder of a run.`);
  const chromium = await startChromium();
  try {
    const page = await chromium.open(report, { width: 920, height: 1400 });
    const png = await page.capture(await page.evaluate(BOTTOM));
    await mkdir(dirname(picture), { recursive: true });
    await writeFile(picture, png);
    console.log(`Wrote ${picture} (${Math.round(png.length / 1024)} KiB)`);
  } finally {
    await chromium.close();
  }
}
