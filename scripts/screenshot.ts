// Makes the README's picture: pinned memory over time, from the report.html of `npm start`'s pinprobe-demo/leak.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { openPage, startChromium } from '../test/support/browser.js';

const [folder = '', picture = 'docs/timeline.png'] = process.argv.slice(2);
const report = resolve(folder, 'report.html');
if (!existsSync(report)) {
  console.error(`There is no report.html in '${folder}'. Usage: npm run screenshot -- RUN_FOLDER [PICTURE.png]`);
  process.exit(2);
}
const browser = await startChromium();
try {
  const { page } = await openPage(browser, report, { width: 920, height: 1400 });
  await page.locator('#pinned').screenshot({ path: picture });
  console.log(`Wrote ${picture}`);
} finally {
  await browser.close();
}
