// The names in a run folder. docs/formats.md says what each holds.

export const RECORD_FILE = 'run.json';
export const BUILD_LOG_FILE = 'build.log';
export const REPORT_FILES = {
  junit: 'junit.xml',
  summary: 'summary.md',
  html: 'report.html',
  firstOom: 'first-oom.md',
} as const;
export const REPRO_FILES = {
  source: 'repro/repro.cpp',
  plan: 'repro/plan.txt',
  report: 'repro/bug-report.md',
  result: 'repro/result.json',
  zip: 'repro.zip',
} as const;

/** Lists what pinprobe made in the folder, so that a later run removes that and nothing else. */
export const MANIFEST_FILE = 'pinprobe-files.txt';

/** What one try leaves in its folder. */
export const TRY_FILES = {
  plan: 'plan.txt',
  journal: 'journal.bin',
  calls: 'calls.jsonl',
  output: 'output.log',
  result: 'result.json',
  command: 'command.json',
  driverLog: 'driver.log',
  /** Only releases before 0.3 made it. */
  stop: 'stop',
} as const;

/** What each process of a user's program leaves there. The first number is its process id. */
export const PROCESS_FILES = {
  trace: /^trace-[\d-]+\.bin$/,
  ledger: /^ledger-[\d-]+\.bin$/,
  lock: /^ledger-[\d-]+\.bin\.running(?:\.new)?$/,
  counters: /^counters-[\d-]+\.bin$/,
  tests: /^tests-\d+\.jsonl$/,
  progress: /^progress-[\d-]+\.bin$/,
} as const;

export function processIdOf(file: string): number {
  return Number(/\d+/.exec(file)?.[0]);
}

export function isTryFile(name: string): boolean {
  return (
    Object.values<string>(TRY_FILES).includes(name) || Object.values(PROCESS_FILES).some((names) => names.test(name))
  );
}

/** Where the files of a case's try are, relative to the run folder. */
export function caseFolder({ id, shownTry }: { id: string; shownTry: number }): string {
  return shownTry === 1 ? `cases/${id}` : `cases/${id}/try-${shownTry}`;
}

/** The folder of a process that looked at the machine, and ran no case. */
export function inspectionFolder(subject: string): string {
  return `inspect/${subject}/`;
}

/** In the package's `python/`. In a pytest case's command, pytest's own arguments follow it. */
export const PYTEST_STARTER = 'start_pytest.py';
