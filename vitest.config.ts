import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    // These need Wine, act, Chromium or the CUDA headers. `npm run test:tools` runs them.
    exclude: ['test/**/*.tools.test.ts'],
    globalSetup: 'test/support/setup.ts',
    // The default leaves a core idle, which on two cores is half of them.
    maxWorkers: '100%',
    testTimeout: 120_000,
    hookTimeout: 300_000,
  },
});
