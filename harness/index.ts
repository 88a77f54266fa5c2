// The library. What is exported here stays compatible from release to release.
export {
  answerLines,
  describeFailure,
  renderFirstOom,
  renderHtml,
  renderJunit,
  renderSummary,
} from '../reports/index.js';
export { abortOnSignals } from './cli/cancel.js';
export { type CommandResult, EXIT, type Output, type Terminal } from './cli/command.js';
export { FLAGS } from './cli/flags.js';
export { keepHeapSmall } from './cli/heap.js';
export { runCli } from './cli/main.js';
export { type Checkup, doctor } from './commands/doctor.js';
export { list } from './commands/list.js';
export { type ExecOptions, exec, type PytestOptions, pytest } from './commands/programs.js';
export { openRun, report } from './commands/report.js';
export { type ReproOptions, repro } from './commands/repro.js';
export { run } from './commands/run.js';
export { type Comparison, compareRuns } from './compare/compare.js';
export { UserError } from './errors.js';
export { RECORD_FILE, REPORT_FILES } from './folder/layout.js';
export type { ProgramOptions } from './program/programs.js';
export type { Call } from './record/evidence.js';
export type { Cause, Condition, Failure } from './record/findings.js';
export type { CaseRecord, RunRecord } from './record/schema.js';
export type { Outcome } from './record/vocabulary.js';
export type { ReproProgress, ReproResult } from './repro/result.js';
export type { Observer, Progress } from './run/conduct.js';
export type { RunOptions } from './run/options.js';
export { type ScanResult, scanFiles } from './scan/scan.js';
export { splitWords } from './text/split.js';
