import { type System, systemOf, type Target } from './target.js';

export type Kind = 'executable' | 'library';

type Definition = {
  kind: Kind;
  /** Under `probe-cpp/`. Each gives its `*.cpp` and those of its `linux/` or `windows/` subfolder. */
  folders: readonly string[];
  fileName: Record<System, string>;
};

export const PARTS = {
  probe: {
    kind: 'executable',
    folders: ['probe', 'plan', 'evidence', 'journal', 'driver', 'os'],
    fileName: { linux: 'pinprobe-probe', windows: 'pinprobe-probe.exe' },
  },
  simulator: {
    kind: 'library',
    folders: ['simulator'],
    fileName: { linux: 'libpinprobe-sim.so', windows: 'pinprobe-sim.dll' },
  },
  tracer: {
    kind: 'library',
    folders: ['tracer', 'ledger', 'stack', 'evidence', 'journal', 'driver', 'os'],
    fileName: { linux: 'libpinprobe-trace.so', windows: 'pinprobe-trace.dll' },
  },
} as const satisfies Record<string, Definition>;

export type Part = keyof typeof PARTS;

export function partFileName(part: Part, target: Target = 'host'): string {
  return PARTS[part].fileName[systemOf(target)];
}
