#!/usr/bin/env node
import { abortOnSignals, outliveTerminal } from './cancel.js';
import { EXIT } from './command.js';
import { keepHeapSmall } from './heap.js';
import { runCli } from './main.js';

keepHeapSmall();
outliveTerminal();
const { stdout, stderr } = process;
// A reader that leaves, as `head` does, must not stop the run or change its exit code.
for (const stream of [stdout, stderr]) stream.on('error', () => {});

// GitHub's runner obeys both streams, and standard output may be --json's.
const onMask = (value: string): unknown =>
  stderr.write(`::add-mask::${value.replace(/[%\r\n]/g, encodeURIComponent)}\n`);
const terminal = { stdout, stderr, signal: abortOnSignals(), ...(process.env.GITHUB_ACTIONS === 'true' && { onMask }) };
const { exitCode } = await runCli(process.argv.slice(2), terminal);
process.exitCode = exitCode;
// Cancelled work may still be winding down.
if (exitCode === EXIT.cancelled) stdout.write('', () => process.exit());
