import fc from 'fast-check';
import { expect, test } from 'vitest';
import { echoTo } from '../../../harness/cli/echo.js';
import { statusLine } from '../../../harness/cli/progress.js';

function show(pieces, { flush = true } = {}) {
  let shown = '';
  const echo = echoTo(statusLine({ write: (text) => (shown += text) }));
  for (const piece of pieces) echo.write(piece);
  if (flush) echo.flush();
  return shown;
}

test('a line is shown before it ends, and ended once', () => {
  expect(show(['test_a.py ', '.', '\x1b[3', '2m.'], { flush: false })).toBe('test_a.py ..');
  expect(show(['a\r', '\nb'])).toBe('a\nb\n');
  expect(show(['x'.repeat(9000), 'y\n'])).toBe(`${'x'.repeat(9000)}y\n`);
});

test('what is shown does not depend on how the output was cut', () => {
  const parts = fc.array(fc.constantFrom(':', ' ', '\t', '\x01', '#', '[', 'a', '\n', '\r\n', '\x1b[1;31m'), {
    size: 'medium',
  });
  fc.assert(
    fc.property(parts, (chosen) => {
      const whole = show([chosen.join('')]);
      expect(show([...chosen.join('')])).toBe(whole);
      expect(whole).not.toMatch(/^\s*::|##\[/m);
    }),
    { seed: 1, numRuns: 500 },
  );
});
