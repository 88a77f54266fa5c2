import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

type Lock = { packages: Record<string, { version: string; license?: string; dev?: boolean }> };

/** The licences of the npm packages that the bundles are made of. */
export function collectLicenses(root: string): string {
  const { packages }: Lock = JSON.parse(readFileSync(join(root, 'package-lock.json'), 'utf8'));
  const bundled = Object.entries(packages).filter(([path, { dev }]) => path !== '' && !dev);
  const notices = bundled.map(([path, { version, license }]) => {
    const files = readdirSync(join(root, path)).filter((name) => /^(?:licen[cs]e|notice)/i.test(name));
    const texts = files.map((name) => readFileSync(join(root, path, name), 'utf8').trim());
    return [`== ${path.split('node_modules/').at(-1)} ${version} (${license})`, ...texts].join('\n\n');
  });
  return `${notices.join('\n\n')}\n`;
}
