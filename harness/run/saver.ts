export type Saver = { saveNow: () => void; saveSoon: () => void; stop: () => void };

/** Each save rewrites the whole record, so a large run would take quadratic time without a rest between them. */
const REST_PER_SAVE = 25;

/** `saveSoon` saves while the next case runs. If that fails, the next call of either throws the error. */
export function paceSaves(save: () => void): Saver {
  let dueMs = 0;
  let timer: NodeJS.Timeout | undefined;
  let failure: unknown;

  function saveNow(): void {
    if (failure) throw failure;
    const startedMs = performance.now();
    save();
    const now = performance.now();
    dueMs = now + REST_PER_SAVE * (now - startedMs);
  }

  function saveSoon(): void {
    if (failure) throw failure;
    timer ??= setTimeout(
      () => {
        timer = undefined;
        try {
          saveNow();
        } catch (error) {
          failure = error;
        }
      },
      Math.max(0, dueMs - performance.now()),
    );
  }

  return { saveNow, saveSoon, stop: () => clearTimeout(timer) };
}
