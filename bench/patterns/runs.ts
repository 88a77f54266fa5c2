import fc from 'fast-check';

/** `start`, then `unit` over and over, then `end`. */
export type Run = { start: string; unit: string; end: string };

export const AWKWARD = [...' \t\n\r\x1b_-=.,:;/\\"\'([{<#*`&0a', 'a ', 'a.', 'a/', '\r\n', '\n '];

const CHARACTERS = [...Array.from({ length: 128 }, (_, code) => String.fromCharCode(code)), ...'é│\u2028\ufffd'];
const TOKEN = /\\p\{\w+\}|\\.|\[(?:\\.|[^\]\\])*\]|\(\?<?[=!]|\{\d+,\d+\}|[\s\S]/gi;
const SAMPLES = 40;
const LONGEST_SAMPLE = 60;
const MOST_RUNS = 6000;

export function spellRun({ start, unit, end }: Run, length: number): string {
  return start + unit.repeat(Math.ceil(length / unit.length)) + end;
}

/** Texts that almost match: a match is cut at each point, and its last part or an awkward character is repeated. */
export function makeRuns(source: string, flags: string): Run[] {
  const runs = new Map<string, Run>();
  const add = (start: string, unit: string): void => {
    if (unit !== '') runs.set(`${start}\0${unit}`, { start, unit, end: '\x01!' });
  };
  for (const unit of AWKWARD) add('', unit);
  for (const sample of sampleMatches(source, flags)) {
    for (let cut = 1; cut <= Math.min(sample.length, LONGEST_SAMPLE) && runs.size < MOST_RUNS; cut++) {
      const start = sample.slice(0, cut);
      add('', start);
      for (const unit of [start.slice(-1), start.slice(-2), start.slice(-4), ' ']) add(start, unit);
    }
  }
  return [...runs.values()];
}

function sampleMatches(source: string, flags: string): string[] {
  return fc.sample(fc.stringMatching(simplify(source, flags), { size: 'xsmall' }), { seed: 1, numRuns: SAMPLES });
}

/** Leaves out what fast-check cannot generate, and keeps the matches short. */
function simplify(source: string, flags: string): RegExp {
  let [plain, depth] = ['', 0];
  for (const [token] of source.matchAll(TOKEN)) {
    if (/^\(\?<?[=!]$/.test(token) || (depth > 0 && token === '(')) depth++;
    else if (depth > 0) depth -= token === ')' ? 1 : 0;
    else if (/^\{\d/.test(token)) plain += token.replace(/(\d+),\d+/, (_, least) => `${least},${Number(least) + 1}`);
    else if (/^(?:\[|\\[pP]\{)/.test(token)) plain += listMembers(new RegExp(token, flags.replace(/[gy]/g, '')));
    else if (!/^(?:\\[bB1-9]|[$^])$/.test(token)) plain += token;
  }
  return new RegExp(`^(?:${plain.replace(/(?<!\\)\((?:\?:)?\|?\)[?*]?/g, '') || 'a'})$`);
}

function listMembers(set: RegExp): string {
  const members = CHARACTERS.filter((character) => set.test(character));
  return `[${members.map((member) => `\\u${member.charCodeAt(0).toString(16).padStart(4, '0')}`).join('') || 'a'}]`;
}
