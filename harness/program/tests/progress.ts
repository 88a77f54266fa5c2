// Reads the file that python/pinprobe/progress.py describes.

import { readFileSync } from 'node:fs';
import { quietly } from '../../shared/errors.js';

const WAITING_START = 4096;
const PHASE_BY_CODE = [undefined, 'setup', 'call', 'teardown'];

export type Progress = {
  /** The `begin` event of the test that the process is in now, or died in. */
  running: unknown;
  /** The lines of events that are not in its log yet. */
  waiting: string[];
};

export function readProgress(path: string): Progress {
  const text = quietly(() => readFileSync(path, 'latin1')) ?? '';
  const phase = PHASE_BY_CODE[text.charCodeAt(0)];
  const [waiting = ''] = text.slice(WAITING_START).split('\0', 1);
  return {
    running: phase && quietly(() => ({ ...JSON.parse(text.slice(1, text.indexOf('\n'))), phase })),
    waiting: waiting.split('\n').slice(0, -1),
  };
}
