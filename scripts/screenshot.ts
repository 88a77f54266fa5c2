// Makes the README's picture: the answer and the matrix of a run's report.html.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { openPage, startChromium } from '../test/support/browser.js';

const [folder = '', picture = 'docs/report.png'] = process.argv.slice(2);
const report = resolve(folder, 'report.html');
if (!existsSync(report)) {
  console.error(`There is no report.html in '${folder}'. Usage: npm run screenshot -- RUN_FOLDER [PICTURE.png]`);
  process.exit(2);
}
const browser = await startChromium();
try {
  const { page } = await openPage(browser, report, { width: 920, height: 1400 });
  const { y, height } = await page.locator('#answer, #matrix').last().boundingBox();
  await page.screenshot({
    path: picture,
    fullPage: true,
    clip: { x: 0, y: 0, width: 920, height: Math.ceil(y + height) + 12 },
  });
  console.log(`Wrote ${picture}`);
} finally {
  await browser.close();
}
