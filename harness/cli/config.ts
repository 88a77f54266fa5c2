// `--config FILE`: a JSON object whose keys are the flags' names.
import { dirname, isAbsolute, join } from 'node:path';
import * as z from 'zod';
import { UserError } from '../errors.js';
import { readPrograms } from '../program/config.js';
import { assignmentsOf } from '../run/options.js';
import { findKey, isJsonObject, parseJson } from '../text/json.js';
import { cite } from '../text/printable.js';
import { readText } from '../text/read.js';
import type { Command } from './command.js';
import { FLAGS, type Flag, type FlagName, type FlagValues } from './flags.js';

const MAX_CONFIG_BYTES = 1 << 20;
type Key = FlagName | 'programs';
const KEYS: Key[] = [...(Object.keys(FLAGS) as FlagName[]).filter((name) => name !== 'config'), 'programs'];

const word = z.union([z.string().min(1), z.number()]).transform(String);
const words = z.union([word.transform((one) => [one]), z.array(word)]);
const SHAPES: Record<Flag['takes'], [z.ZodType, string]> = {
  value: [word, 'a text or a number'],
  list: [words, 'a text or a list'],
  optional: [z.union([z.string(), z.boolean().transform((on) => (on ? '' : undefined))]), 'true, false or a text'],
  switch: [z.boolean(), 'true or false'],
};
const SET_SHAPE: [z.ZodType, string] = [
  z.union([words, z.record(z.string(), words).transform(assignmentsOf)]),
  'an object such as {"size": ["1MiB", "4MiB"]}',
];

/** The command line wins, and for `--set` it wins factor by factor. Keys for other commands are left alone. */
export function applyConfig(flags: FlagValues, command: Command): FlagValues {
  if (flags.config === undefined) return flags;
  const fromFile: FlagValues = Object.fromEntries(
    readConfig(flags.config).filter(([name]) => command.flags.includes(name === 'programs' ? 'matrix' : name)),
  );
  return { ...fromFile, ...flags, ...(fromFile.set && flags.set && { set: [...fromFile.set, ...flags.set] }) };
}

function readConfig(path: string): [Key, unknown][] {
  const data = parseJson(readText(path, 'the config file', MAX_CONFIG_BYTES), path);
  if (!isJsonObject(data)) {
    throw new UserError(`${path} must hold a JSON object, such as {"cycles": 50}.`);
  }
  const seen = new Set<Key>();
  return Object.entries(data).flatMap(([key, given]): [Key, unknown][] => {
    if (key === '$schema') return [];
    const name = findKey(KEYS, key);
    if (!name) throw new UserError(`${path}: unknown key ${cite(key)}. Choose from: ${KEYS.join(', ')}.`);
    if (seen.has(name)) throw new UserError(`${path}: ${name} is given twice.`);
    seen.add(name);
    return given === null
      ? []
      : [[name, name === 'programs' ? readPrograms(given, path) : readValue(name, given, path)]];
  });
}

function readValue(name: FlagName, given: unknown, path: string): unknown {
  const { takes, isPath }: Flag = FLAGS[name];
  const [shape, expected] = name === 'set' ? SET_SHAPE : SHAPES[takes];
  if (name === 'set' && typeof given === 'object' && !Array.isArray(given)) {
    const [factor, values] = Object.entries(given ?? {}).find(([, each]) => !words.safeParse(each).success) ?? [];
    if (factor !== undefined)
      throw new UserError(`${path}: set ${cite(factor)} takes a text or a list, got ${cite(JSON.stringify(values))}.`);
  }
  const { success, data } = shape.safeParse(given);
  if (!success) throw new UserError(`${path}: ${name} takes ${expected}, got ${cite(JSON.stringify(given))}.`);
  if (!isPath || typeof data !== 'string' || isAbsolute(data)) return data;
  // A bare library name is for the system's loader.
  return name === 'driver' && !/[\\/]/.test(data) ? data : join(dirname(path), data);
}
