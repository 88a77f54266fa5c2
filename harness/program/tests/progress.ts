// Reads the file that python/pinprobe/progress.py describes.

import { readFileSync } from 'node:fs';
import * as z from 'zod';
import { quietly } from '../../shared/errors.js';
import { PHASES } from '../../shared/record/test.js';

const WAITING_START = 128;
const PHASE_BY_CODE = [undefined, 'setup', 'call', 'teardown'];
const runningSchema = z.object({ number: z.number(), phase: z.enum(PHASES), time: z.number() });

export type Progress = {
  /** The test that the process is in now, or died in. */
  running: z.infer<typeof runningSchema> | undefined;
  /** The lines of events that are not in its log yet. */
  waiting: string[];
};

export function readProgress(path: string): Progress {
  const text = quietly(() => readFileSync(path, 'latin1')) ?? '';
  const phase = PHASE_BY_CODE[text.charCodeAt(0)];
  const [waiting = ''] = text.slice(WAITING_START).split('\0', 1);
  return {
    running: quietly(() => runningSchema.parse({ ...JSON.parse(text.slice(1, text.indexOf('\n'))), phase })),
    waiting: waiting.split('\n').slice(0, -1),
  };
}
