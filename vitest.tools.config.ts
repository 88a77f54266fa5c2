import { defineConfig } from 'vitest/config';
import { common, TOOLS_TESTS } from './vitest.config.js';

export default defineConfig({ test: { ...common, include: [TOOLS_TESTS], maxWorkers: '50%', testTimeout: 300_000 } });
