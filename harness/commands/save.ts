import { renderFirstOom, renderHtml, renderJunit, renderSummary } from '../../reports/index.js';
import type { RunFolder } from '../folder/folder.js';
import { RECORD_FILE, REPORT_FILES } from '../folder/layout.js';
import { formatRecord } from '../folder/record-file.js';
import type { RunRecord } from '../record/schema.js';

/** While a run goes on it keeps the record and JUnit current, so that a job that is killed still uploads the truth. */
export function saveRun(folder: RunFolder, record: RunRecord, final: boolean): void {
  folder.write(RECORD_FILE, formatRecord(record));
  folder.write(REPORT_FILES.junit, renderJunit(record));
  if (!final) return;
  folder.write(REPORT_FILES.summary, renderSummary(record));
  const firstOom = renderFirstOom(record);
  if (firstOom === null) folder.remove(REPORT_FILES.firstOom);
  else folder.write(REPORT_FILES.firstOom, firstOom);
  folder.write(REPORT_FILES.html, renderHtml(record));
}
