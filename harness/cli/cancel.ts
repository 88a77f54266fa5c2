import { closeSync } from 'node:fs';
import { isatty } from 'node:tty';

/**
 * Aborts at Ctrl-C, at Ctrl-Break, at a closed terminal or at a polite kill. Further ones are ignored: npm and CI
 * runners repeat the signal, and the reports are being written by then.
 */
export function abortOnSignals(): AbortSignal {
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGBREAK']) process.on(name, () => controller.abort());
  return controller.signal;
}

/** As it exits, Node restores the terminal's modes, and aborts if the terminal has gone. It skips a closed descriptor. */
export function outliveTerminal(): void {
  const terminals = [0, 1, 2].filter((descriptor) => isatty(descriptor));
  process.on('exit', () => {
    for (const descriptor of terminals) if (!isatty(descriptor)) closeSync(descriptor);
  });
}
