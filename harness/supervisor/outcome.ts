// Decides what became of a probe from its journal and its exit. The journal comes first: exit codes mislead.
import { describeCall, findBoundary, findFailure } from '../journal/calls.js';
import { readEvidence, readSweep, readTrend } from '../journal/evidence.js';
import { numberNote } from '../journal/notes.js';
import type { Journal } from '../journal/read.js';
import type { Call } from '../record/evidence.js';
import type { TryResult } from '../record/schema.js';
import { CUDA_ERROR_OUT_OF_MEMORY, countOf, formatBytes, isFailure } from '../record/vocabulary.js';
import { findCrash, isWindowsKill } from './crash.js';
import type { Exit } from './process.js';

export type Verdict = Pick<TryResult, 'outcome' | 'message' | 'interrupted' | 'stoppedAtFloor' | 'crash'>;

/** `exit` is undefined when nobody saw it, because the harness had been killed. */
export function resultOf(journal: Journal | undefined, exit: Exit | undefined): Omit<TryResult, 'durationMs'> {
  const verdict = (journal && verdictOfJournal(journal, exit)) ?? verdictOfExit(exit, journal);
  if (!journal) return { ...verdict, cyclesCompleted: 0, boundary: null, lastCalls: [] };
  const trend = readTrend(journal);
  const sweep = readSweep(journal);
  return {
    ...verdict,
    cyclesCompleted: journal.cyclesCompleted,
    ...describeLastCalls(journal, isFailure(verdict) ? 12 : 3),
    evidence: readEvidence(journal),
    ...(trend && { trend }),
    ...(sweep && { sweep }),
    ...(journal.trims.count > 0 && { trims: journal.trims }),
  };
}

export function describeLastCalls(journal: Journal, count: number): { boundary: Call | null; lastCalls: Call[] } {
  const record = findBoundary(journal);
  if (!record) return { boundary: null, lastCalls: [] };
  const statusName = record.status ? journal.notes.get('failure.statusName') : undefined;
  const statusText = record.status ? journal.notes.get('failure.statusText') : undefined;
  const boundary = { ...describeCall(record), ...(statusName && { statusName }), ...(statusText && { statusText }) };
  const before = journal.records.filter(({ sequence, forEvidence }) => sequence < record.sequence && !forEvidence);
  return { boundary, lastCalls: [...before.slice(1 - count).map((each) => describeCall(each)), boundary] };
}

function verdictOfJournal(journal: Journal, exit: Exit | undefined): Verdict | undefined {
  const message = journal.notes.get('probe.message');
  const failure = findFailure(journal);
  if (failure?.kind === 'mismatch') return { outcome: 'mismatch', message: message ?? 'A checked value was wrong.' };
  if (failure) return { outcome: failure.record?.status === CUDA_ERROR_OUT_OF_MEMORY ? 'oom' : 'error' };
  if (journal.damage) {
    return {
      outcome: 'incomplete',
      message: `The journal is only partly readable: ${journal.damage}.`,
      ...(!exit && { interrupted: true }),
    };
  }
  const crash = findCrash(journal.notes, exit);
  if (crash) return { outcome: 'crashed', crash, ...explainCrash(journal) };
  switch (journal.ending) {
    case 'completed':
      return { outcome: 'passed' };
    case 'unsupported':
      return { outcome: 'skipped', message: message ?? 'This machine does not support the plan.' };
    case 'at-floor':
      return verdictAtFloor(journal);
    case 'cannot-run':
      return { outcome: 'error', message: message ?? 'The probe could not run the plan.' };
    case 'helper-died':
      return { outcome: 'incomplete', message: 'The second process ended before its work was done.' };
    default:
      return undefined;
  }
}

/** These steps only walk a buffer, so a crash in one names the probe as its module though the fault is the mapping's. */
function explainCrash(journal: Journal): { message?: string } {
  const { api, status } = findBoundary(journal) ?? {};
  const inBuffer = status === null && (api === 'fill' || api === 'readBack');
  return inBuffer ? { message: 'The CPU could not reach a host buffer that was still allocated.' } : {};
}

/** A case that stopped before one whole cycle has shown nothing, so it does not pass. */
function verdictAtFloor({ cyclesCompleted, notes }: Journal): Verdict {
  const floor = formatBytes(numberNote(notes, 'floor.bytes') ?? 0);
  const request = formatBytes(numberNote(notes, 'floor.request') ?? 0);
  const after = cyclesCompleted > 0 ? ` after ${countOf(cyclesCompleted, 'cycle')}` : '';
  return {
    outcome: cyclesCompleted > 0 ? 'passed' : 'skipped',
    stoppedAtFloor: true,
    message: `The case stopped at the floor${after}: ${request} more would leave under ${floor} of host memory free. --floor changes it.`,
  };
}

/** For a process that left no ending of its own. */
export function verdictOfExit(exit: Exit | undefined, journal: Journal | undefined): Verdict {
  const crash = findCrash(journal?.notes ?? new Map(), exit);
  if (crash) return { outcome: 'crashed', crash };
  switch (exit?.type) {
    case undefined:
      return { outcome: 'incomplete', interrupted: true, message: 'The harness was killed while this case ran.' };
    case 'not-started':
      return { outcome: 'error', message: `The process could not be started: ${exit.reason}.` };
    case 'signalled':
      return { outcome: 'killed', message: `Killed from outside by ${exit.signal}.` };
    case 'exited':
      return isWindowsKill(exit.code)
        ? { outcome: 'killed', message: `Ended with exit code ${exit.code}, as a process killed from outside does.` }
        : { outcome: 'incomplete', message: `Exited with code ${exit.code} before it had finished.` };
    case 'stopped': {
      if (exit.reason === 'cancelled')
        return { outcome: 'incomplete', interrupted: true, message: 'Cancelled while it ran.' };
      const survived = exit.survived ? ' The process outlived the kill, so it may affect later cases.' : '';
      return exit.reason === 'stalled'
        ? { outcome: 'hung', message: `No progress within --stall-timeout.${survived}` }
        : {
            outcome: 'timeout',
            message: `Not finished within --timeout, though no call had reached --stall-timeout.${survived}`,
          };
    }
  }
}
