/**
 * Aborts at Ctrl-C, at Ctrl-Break, at a closed terminal or at a polite kill. Further ones are ignored: npm and CI
 * runners repeat the signal, and the reports are being written by then.
 */
export function abortOnSignals(): AbortSignal {
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGBREAK']) process.on(name, () => controller.abort());
  return controller.signal;
}
