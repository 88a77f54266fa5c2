import { constants } from 'node:os';
import { type Notes, numberNote } from '../journal/notes.js';
import type { Crash } from '../record/evidence.js';
import type { Exit } from './process.js';

const SIGNALS: Record<string, string> = {
  SIGSEGV: 'segmentation fault',
  SIGBUS: 'bus error',
  SIGILL: 'illegal instruction',
  SIGFPE: 'arithmetic error',
  SIGABRT: 'abort',
  SIGTRAP: 'breakpoint',
  SIGSYS: 'forbidden system call',
};

const WINDOWS_CODES: Record<string, string> = {
  '0x40000015': 'abort',
  '0x80000003': 'breakpoint',
  '0xC0000005': 'access violation',
  '0xC0000006': 'in-page error',
  '0xC0000017': 'out of memory',
  '0xC000001D': 'illegal instruction',
  '0xC0000094': 'integer division by zero',
  '0xC0000096': 'privileged instruction',
  '0xC00000FD': 'stack overflow',
  '0xC0000135': 'a DLL was not found',
  '0xC0000139': 'an entry point was not found',
  '0xC0000142': 'a DLL failed to start',
  '0xC0000374': 'heap corruption',
  '0xC0000409': 'fail fast',
  '0xC0000417': 'invalid parameter',
  '0xE06D7363': 'unhandled C++ exception',
};

const WINDOWS_CTRL_C = 0xc000_013a;

/** From the process's own crash note where it left one, else from how it exited. Undefined when it did not crash. */
export function findCrash(notes: Notes, exit: Exit | undefined): Crash | undefined {
  const noted = numberNote(notes, 'crash.code');
  if (noted !== undefined) {
    const module = notes.get('crash.module');
    const offset = numberNote(notes, 'crash.offset');
    return {
      ...nameCode(noted),
      ...(module && offset !== undefined && { module, offset: `0x${offset.toString(16)}` }),
    };
  }
  if (exit?.type === 'signalled') return SIGNALS[exit.signal] ? nameSignal(exit.signal) : undefined;
  if (exit?.type !== 'exited') return undefined;
  const code = exit.code >>> 0;
  const isException = (code >>> 28 === 0xc && code !== WINDOWS_CTRL_C) || spellCode(code) in WINDOWS_CODES;
  return isException ? nameCode(code) : undefined;
}

/** What taskkill, Stop-Process and Ctrl-C leave behind: Windows has no signal to tell a kill by. */
export function isWindowsKill(code: number): boolean {
  return process.platform === 'win32' && [1, 0xffff_ffff, WINDOWS_CTRL_C].includes(code >>> 0);
}

function nameCode(code: number): Crash {
  if (code > 64) return { code: spellCode(code), name: WINDOWS_CODES[spellCode(code)] ?? 'unhandled exception' };
  return nameSignal(
    Object.keys(SIGNALS).find((name) => constants.signals[name as NodeJS.Signals] === code) ?? `signal ${code}`,
  );
}

function nameSignal(signal: string): Crash {
  return { code: signal, name: SIGNALS[signal] ?? 'fatal signal' };
}

function spellCode(code: number): string {
  return `0x${code.toString(16).toUpperCase().padStart(8, '0')}`;
}
