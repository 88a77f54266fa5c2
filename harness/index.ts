// The library. What is exported here stays compatible from release to release.
export {
  answerLines,
  describeFailure,
  type HolderNote,
  listHolderNotes,
  listLeakNotes,
  renderFirstOom,
  renderHtml,
  renderJunit,
  renderSummary,
} from '../reports/index.js';
export { abortOnSignals } from './cli/cancel.js';
export { type CommandResult, EXIT, type Output, type Terminal } from './cli/command.js';
export { keepHeapSmall } from './cli/heap.js';
export { runCli } from './cli/main.js';
export {
  doctor,
  type ExecOptions,
  exec,
  list,
  type ProgramOptions,
  type PytestOptions,
  pytest,
  type ReproOptions,
  type RunOptions,
  report,
  repro,
  run,
} from './commands/library.js';
export { openRun } from './commands/report.js';
export { type Comparison, compareRuns } from './compare/compare.js';
export { UserError } from './errors.js';
export { spareName } from './folder/manifest.js';
export { FLAGS } from './options/flags.js';
export type { Checkup } from './record/checkup.js';
export type { Call } from './record/evidence.js';
export type { Cause, Condition, Failure } from './record/findings.js';
export { RECORD_FILE, REPORT_FILES } from './record/layout.js';
export type { ReproProgress, ReproResult } from './record/repro.js';
export type { CaseRecord, RunRecord } from './record/schema.js';
export type { Outcome } from './record/vocabulary.js';
export type { Observer, Progress } from './run/job.js';
export { type ScanResult, scanFiles } from './scan/scan.js';
export { disarmWorkflowCommands } from './text/printable.js';
export { splitWords } from './text/split.js';
