import type { JunitCase, JunitReport } from '../junit/read.js';
import type { Passage } from '../junit/source.js';
import { decodeEntities } from '../junit/xml.js';
import { scanText } from './classify.js';
import type { TextOom } from './result.js';
import { LISTS, type Lists, MAX_EXAMPLES } from './tally.js';

/** Finds the failures in a parsed JUnit file. Each test counts once. */
export function scanJunit({ cases, suiteOutput }: JunitReport): Lists {
  const total = scanText('');
  const isTimed = cases.every(({ startedAtMs }) => startedAtMs !== null);
  const inOrder = isTimed ? cases.toSorted((a, b) => (a.startedAtMs ?? 0) - (b.startedAtMs ?? 0)) : cases;
  for (const testCase of inOrder) addCase(total, testCase);
  // A suite's output usually repeats what its tests said, so it only speaks where they are silent.
  const silent = LISTS.filter((name) => total[name].count === 0);
  for (const lists of suiteOutput.map(scanPassage)) {
    total.firstPinned ??= lists.firstPinned;
    for (const name of silent) addExamples(total[name], lists[name].count, lists[name].examples);
  }
  return total;
}

/** Turns XML that cannot be parsed into a log: a piece for each tag and each text, on the lines where they stand. */
export async function* unwrapXml(chunks: AsyncIterable<string>): AsyncGenerator<string> {
  let rest = '';
  for await (const chunk of chunks) {
    const text = rest + chunk;
    rest = /&[#\w]{0,8}$/.exec(text.slice(-9))?.[0] ?? '';
    const pieces = text
      .slice(0, text.length - rest.length)
      .replace(/<!\[CDATA\[|\]\]>/g, '\r')
      .replace(/<(?=[/a-z])/gi, '\r<');
    yield decodeEntities(pieces.replace(/(?<=["'/]|<[\w-]{1,20})>/g, '>\r'), '\r');
  }
  yield rest;
}

function addCase(total: Lists, { name, className, outcome, passages }: JunitCase): void {
  const test = className && className !== name && !name.startsWith(className) ? `${className}::${name}` : name;
  const label = (oom: TextOom): TextOom => ({
    ...oom,
    test: oom.test && !test.includes(oom.test) ? `${test}: ${oom.test}` : test,
    testPassed: outcome === 'passed' || oom.testPassed,
  });
  // The body has the message and its traceback too.
  const scans = passages.toSorted((a, b) => ROLES.indexOf(a.role) - ROLES.indexOf(b.role)).map(scanPassage);
  const isSkipped = outcome === 'skipped';
  for (const list of LISTS) {
    const found = scans.flatMap((lists) => lists[list].examples.slice(0, 1));
    const best = found.find(({ kind }) => kind !== 'ambiguous') ?? found[0];
    if (!best) continue;
    const isSuppressed = isSkipped && ['ooms', 'otherOoms', 'suppressed'].includes(list);
    addExamples(total[isSuppressed ? 'suppressed' : list], 1, [label(best)]);
    if (isSuppressed) return;
  }
  const pinned = scans.find(({ firstPinned }) => firstPinned)?.firstPinned;
  if (pinned) total.firstPinned ??= label(pinned);
}

const ROLES: Passage['role'][] = ['body', 'message', 'rerun', 'output'];

function scanPassage({ text, line }: Passage): Lists {
  return scanText(text, line);
}

function addExamples(list: Lists['ooms'], count: number, examples: TextOom[]): void {
  list.count += count;
  list.examples.push(...examples.slice(0, MAX_EXAMPLES - list.examples.length));
}
