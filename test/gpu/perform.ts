import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runCli } from '../../harness/index.js';

async function pinprobe(args) {
  const printed = [];
  const terminal = { stdout: { write: (text) => printed.push(text) }, stderr: { write: () => {} } };
  const { error } = await runCli([...args, '--json'], terminal);
  if (error) throw new Error(error);
  return JSON.parse(printed.join(''));
}

/** Runs one check's cases into `out`, and returns the record. `roomBytes` puts the floor that far below what is free. */
export async function perform({ plan, args = [], roomBytes }, out, extraArgs = []) {
  const words = ['run', '--out', out, ...args, ...extraArgs];
  if (plan) {
    mkdirSync(out, { recursive: true });
    writeFileSync(join(out, 'check.plan'), plan);
    words.push('--plan', join(out, 'check.plan'));
  }
  if (roomBytes) {
    const { ramAvailable, containerLimit, containerUsed } = (await pinprobe(['doctor', ...extraArgs])).environment
      .counters;
    const available = Math.min(
      ramAvailable,
      typeof containerLimit === 'number' ? containerLimit - containerUsed : ramAvailable,
    );
    words.push('--floor', String(Math.max(1, available - roomBytes)));
  }
  const record = await pinprobe(words);
  if (record.problem) throw new Error(record.problem);
  return record;
}
