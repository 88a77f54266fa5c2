import { execa } from 'execa';
import { describe } from 'vitest';
import { testWindowsOs } from './os-suite.js';

// Elsewhere, os.tools.test.ts runs the same suite under Wine.
describe.runIf(process.platform === 'win32')('on Windows', () => {
  testWindowsOs((program, args, options) => execa(program, args, { ...options, reject: false }));
});
