// Hides secrets in every free text of a try's facts.

import * as z from 'zod';
import { callSchema } from '../record/evidence.js';
import { type Facts, factsSchema } from '../record/facts.js';
import { schemaOf } from '../record/unknown.js';
import { getOrMake } from '../text/group.js';
import type { Redactor } from './redactor.js';

/** Strings that are the driver's or the system's words. A short value could be part of one. */
const NOT_THE_PROGRAMS = ['api', 'apis', 'signal'];

export function hideInFacts(redactor: Redactor, facts: Facts): Facts {
  // Most runs have nothing to hide, and one search tells that in a fraction of the time.
  const allTexts = [...collectTexts(facts)].join('\n');
  if (redactor.hide(allTexts) === allTexts) return facts;
  const { knownCount } = redactor;
  // Most texts recur thousands of times, as a frame's file does.
  const known = new Map<string, string>();
  const hide = (text: string): string => getOrMake(known, text, () => redactor.hide(text));
  const hidden = mapTexts(factsSchema, facts, hide) as Facts;
  // A test's message may itself ask for a mask.
  return redactor.knownCount > knownCount ? hideInFacts(redactor, hidden) : hidden;
}

function collectTexts(value: unknown, texts = new Set<string>()): Set<string> {
  if (typeof value === 'string') texts.add(value);
  else if (typeof value === 'object' && value !== null)
    for (const each of Object.values(value)) collectTexts(each, texts);
  return texts;
}

/** Every free text, in fields added later too. Words from a list and names of a fixed form keep their meaning. */
function mapTexts(schema: z.core.$ZodType | undefined, value: unknown, change: (text: string) => string): unknown {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodNullable)
    return mapTexts(schema.unwrap(), value, change);
  if (schema instanceof z.ZodUnion)
    return mapTexts(
      schema.options.find((option) => z.safeParse(option, value).success),
      value,
      change,
    );
  if (typeof value === 'string')
    return schema instanceof z.ZodString && !schema.def.checks?.length ? change(value) : value;
  if (!schema || schema === callSchema || typeof value !== 'object' || value === null) return value;
  const map = (key: string, each: unknown): unknown =>
    NOT_THE_PROGRAMS.includes(key) ? each : mapTexts(schemaOf(schema, key), each, change);
  if (Array.isArray(value)) return value.map((each) => map('', each));
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, map(key, each)]));
}
