// The `programs` of a config file.
import { dirname, resolve } from 'node:path';
import * as z from 'zod';
import { UserError } from '../errors.js';
import { findKey, isJsonObject } from '../text/json.js';
import { cite } from '../text/printable.js';
import { splitWords } from '../text/split.js';
import type { ProgramOptions } from './programs.js';

const word = z.union([z.string(), z.number()]).transform(String);
const texts: [z.ZodType, string] = [z.union([z.string(), z.array(z.string())]), 'a text or a list'];
const text: [z.ZodType, string] = [z.string().min(1), 'a text'];
const command: [z.ZodType, string] = [
  z.union([z.array(word), z.string().transform((line) => splitWords('A command in the config file', line))]),
  'a list of words',
];
const SHAPES: Record<keyof ProgramOptions, [z.ZodType, string]> = {
  exec: command,
  pytest: command,
  name: text,
  cwd: text,
  env: [z.record(z.string(), word), 'an object of texts'],
  timeout: [word, 'a time such as "10m"'],
  trace: [z.union([z.string(), z.boolean().transform((on) => (on ? 'memory' : 'off'))]), '"memory", "all" or "off"'],
  junit: texts,
  python: text,
  verifyImport: texts,
  select: texts,
};
const KEYS = Object.keys(SHAPES) as (keyof ProgramOptions)[];

export function readPrograms(given: unknown, path: string): ProgramOptions[] {
  if (!Array.isArray(given))
    throw new UserError(`${path}: programs takes a list, such as [{"exec": ["python", "train.py"]}].`);
  return given.map((entry, index) => {
    const program = readEntry(entry, `${path}: program ${index + 1}`);
    return program.cwd === undefined ? program : { ...program, cwd: resolve(dirname(path), program.cwd) };
  });
}

function readEntry(entry: unknown, place: string): ProgramOptions {
  if (!isJsonObject(entry)) throw new UserError(`${place} must be an object, such as {"pytest": ["tests"]}.`);
  const program: Record<string, unknown> = {};
  for (const [key, value] of Object.entries(entry).filter(([, each]) => each !== null)) {
    const name = findKey(KEYS, key);
    if (!name) throw new UserError(`${place} has the unknown key ${cite(key)}. Choose from: ${KEYS.join(', ')}.`);
    if (name in program) throw new UserError(`${place} has ${name} twice.`);
    const [shape, expected] = SHAPES[name];
    const { success, data } = shape.safeParse(value);
    if (!success) throw new UserError(`${place}: ${key} takes ${expected}, got ${cite(JSON.stringify(value))}.`);
    program[name] = data;
  }
  return program;
}
