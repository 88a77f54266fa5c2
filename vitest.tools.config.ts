import { defineConfig } from 'vitest/config';
import base from './vitest.config.js';

export default defineConfig({
  test: { ...base.test, include: ['test/**/*.tools.test.ts'], exclude: [], maxWorkers: '50%', testTimeout: 300_000 },
});
