import { RunFolder } from '../folder/folder.js';
import type { RunRecord } from '../record/schema.js';
import { presumedDevices, selectCases } from '../run/cases.js';
import { conductRun, type Observer } from '../run/conduct.js';
import { prepareJobs } from '../run/jobs.js';
import { checkOptions, type RunOptions } from '../run/options.js';
import { startRecord } from '../run/settings.js';
import { saveRun } from './save.js';

/**
 * Runs the matrix or a plan, then any programs, and writes the output folder. A mistake in the options throws a UserError and leaves the
 * folder as it was. Anything later, such as a missing driver, is the record's `problem`.
 */
export async function run(options: RunOptions & Observer = {}): Promise<RunRecord> {
  const { signal, onProgress } = options;
  const request = checkOptions(options);
  const selection = selectCases(request, presumedDevices(request));
  const observed = startRecord(request, selection);
  const folder = RunFolder.start(request.out, request.plan?.path);
  const place = { request, run: observed, folder, signal };
  try {
    return await conductRun({
      ...place,
      onProgress,
      prepare: () => prepareJobs(place, selection, options.onOutput),
      save: (record, final) => saveRun(folder, record, final),
    });
  } finally {
    folder.close();
  }
}
