// bug-report.md: ready to paste into an issue, beside the bundle.
import { tabulateCalls } from '../../reports/describe/calls.js';
import { describeFactors } from '../../reports/describe/case.js';
import { listEnvironment } from '../../reports/describe/environment.js';
import { indexFailures, listCause, listExclusions } from '../../reports/describe/failure.js';
import { lookOf } from '../../reports/describe/outcomes.js';
import { type Block, type LabelledLine, labelled, section } from '../../reports/text/blocks.js';
import { cleanText, clipToEnd } from '../../reports/text/clean.js';
import { formatMarkdown } from '../../reports/text/markdown.js';
import { formatCommand, formatTest } from '../record/vocabulary.js';
import { partFileName } from '../toolchain/build.js';
import { describeObserved, describeSize, describeTally, EXPECTED, NEED_WORDS, type Sighting } from './describe.js';
import type { Findings, Inquiry } from './investigate.js';
import { listLimits } from './limits.js';
import { hideIn } from './redact/text.js';
import type { ReproResult } from './result.js';
import { BUILD_LINES } from './source/comment.js';

/** GitHub takes 65,536 characters in an issue. */
const MAX_SOURCE_LENGTH = 20_000;
const MAX_STEPS = 60;

export function renderBugReport(result: ReproResult, findings: Findings, inquiry: Inquiry): string {
  const { source, sourceTries } = findings;
  // Before the Markdown is escaped, which would disguise a name or a token.
  const sighting = hideIn({ ...findings.sighting, record: { ...findings.sighting.record, cases: [] } }, inquiry.hide);
  const { record, result: seen, original } = sighting;
  const output = inquiry.hide(cleanText(sourceTries.find(({ same }) => same)?.output ?? ''));
  const marks = [result.simulated && 'simulated', result.verified === 'none' && 'unverified'].filter(Boolean);
  const title = `${lookOf(seen).title}${result.failure.api ? ` at ${result.failure.api}` : ''}`;
  const lines = (...groups: LabelledLine[][]): Block[] =>
    groups.flat().length > 0 ? [{ kind: 'lines', lines: groups.flat() }] : [];
  const blocks: Block[] = [
    ...section(
      'Summary',
      lines(
        labelled('Failure', describeObserved(seen)),
        listCause(seen.explanation),
        listOutcome(result),
        labelled('Found in', `${original.id} ${describeFactors(original)}`),
        labelled('Test', original.program?.test && formatTest(original.program.test)),
        labelled('In that run', indexFailures(record)(original)?.when),
      ),
    ),
    ...section(
      'Environment',
      lines(
        listEnvironment(record),
        labelled('Limits', listLimits(original.evidence?.start, original.explanation?.cause).join('; ') || 'none'),
      ),
    ),
    ...section('Steps to reproduce', [
      ...lines(listSteps(sighting, inquiry)),
      ...(source.length <= MAX_SOURCE_LENGTH ? [{ kind: 'log', text: source } as const] : []),
    ]),
    ...section('Expected', [{ kind: 'paragraph', text: EXPECTED }]),
    ...section('Actual', [
      { kind: 'paragraph', text: describeObserved(seen) },
      ...(output ? [{ kind: 'log', text: clipToEnd(output.split('\n').slice(-6).join('\n'), 1000) } as const] : []),
      ...tabulateCalls(seen.lastCalls.slice(-6), true),
    ]),
    ...section('What was ruled out', [...lines(listExclusions(seen.explanation)), ...describeNeeds(result)]),
  ];
  const heading = formatMarkdown(
    { kind: 'heading', text: marks.length > 0 ? `${title} (${marks.join(', ')})` : title },
    1,
  );
  return `${[heading, ...blocks.map((block) => formatMarkdown(block))].join('\n\n')}\n`;
}

/** How far the reproducer can be trusted. */
export function listOutcome(result: ReproResult): LabelledLine[] {
  const { verdict, verified, before, after, minimal, tries, build, notes, simulated } = result;
  const header =
    build?.header === 'toolkit' ? "the CUDA toolkit's cuda.h" : 'a stand-in for cuda.h (no usable toolkit was found)';
  const shrunk = `from ${describeSize(before)} to ${describeSize(after)}${minimal ? '; no single step can be dropped' : ''}`;
  const rates = `the plan as it ran failed in ${describeTally(tries.original)}, the final plan in ${describeTally(tries.plan)}`;
  return [
    ...labelled('Reproducer', verdict),
    ...labelled('Shrunk', verified === 'none' ? '' : shrunk),
    ...labelled('Tries', verified === 'none' ? '' : rates),
    ...labelled('Built', build && `by ${build.compiler}, with ${header} and a forwarder to the driver library`),
    ...labelled('Simulated', simulated ? 'This was seen on the simulator. It says nothing about a real driver.' : ''),
    ...notes.flatMap((note) => labelled('Note', note)),
  ];
}

function listSteps(sighting: Sighting, { stage }: Inquiry): LabelledLine[] {
  const windows = process.platform === 'win32';
  const simulator = stage.simulate === undefined ? undefined : `./probe/${partFileName('simulator')}`;
  const command = (variables: Record<string, string>, words: string[]): string => {
    const settings = Object.entries({
      ...sighting.variables,
      ...(stage.simulate && { PINPROBE_SIM: stage.simulate }),
      ...variables,
    }).map(([name, value]) =>
      windows
        ? `$env:${name} = '${value.replace(/['\u2018-\u201b]/g, '$&$&')}';`
        : `${name}=${formatCommand([value], 'linux')}`,
    );
    return [...settings, formatCommand(words, process.platform)].join(' ');
  };
  const files = 'repro.cpp no-toolkit/forward.cpp';
  const replay = [
    `./probe/${partFileName('probe')}`,
    'plan.txt',
    'replay',
    ...(simulator ? ['--driver', simulator] : []),
  ];
  return [
    ...labelled('Build with g++', '', BUILD_LINES.gnu),
    ...labelled('Build with MSVC', '', BUILD_LINES.msvc),
    ...labelled(
      'Build without a toolkit',
      'in the unzipped repro.zip,',
      windows
        ? `cl /std:c++17 /EHsc /Ino-toolkit ${files}`
        : `g++ -std=c++17 -pthread -Ino-toolkit ${files} -ldl -o repro`,
    ),
    ...labelled(
      'Run',
      simulator && 'the build without a toolkit, which can load the simulator:',
      command(simulator ? { REPRO_DRIVER: simulator } : {}, ['./repro']),
    ),
    ...(stage.native ? labelled('Replay without a compiler', 'in the unzipped repro.zip,', command({}, replay)) : []),
  ];
}

function describeNeeds({ steps, verified }: ReproResult): Block[] {
  if (verified === 'none' || steps.length > MAX_STEPS) return [];
  return [
    { kind: 'paragraph', text: 'The failure remained without every other step of the case. These are left:' },
    { kind: 'table', head: ['Step', 'Why it is there'], rows: steps.map(({ step, need }) => [step, NEED_WORDS[need]]) },
  ];
}
