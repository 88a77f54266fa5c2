// The names in a run folder. docs/formats.md says what each holds.

export const RECORD_FILE = 'run.json';
export const BUILD_LOG_FILE = 'build.log';
export const RESULT_FILE = 'result.json';
export const REPORT_FILES = {
  junit: 'junit.xml',
  summary: 'summary.md',
  html: 'report.html',
  firstOom: 'first-oom.md',
} as const;

/** Lists what pinprobe made in the folder, so that a later run removes that and nothing else. */
export const MANIFEST_FILE = 'pinprobe-files.txt';

/** The files that one process leaves in its folder. */
export const PROCESS_FILES =
  /^(?:plan\.txt|journal\.bin|calls\.jsonl|output\.log|result\.json|command\.json|driver\.log|(?:trace|counters)-[\d-]+\.bin|tests-\d+\.jsonl)$/;
