import { findWords } from './automaton.js';
import { findSizeBytes } from './details.js';
import { LineSplitter } from './lines.js';
import { dropTestNames, isMention, isReportEcho } from './mention.js';
import { findJobEnd, stripPrefix } from './prefix.js';
import { PytestTracker } from './pytest.js';
import { RunnerTracker } from './runners.js';
import { FindingLists, type Incident, type ListName, type Lists } from './tally.js';
import type { Place } from './test-run.js';
import { findFrameHint, findTracebackHint } from './traceback.js';
import { findKind, findReason, isCandidate, type Reason } from './verdict.js';
import {
  ASSERTED,
  CHAINED,
  CUDA,
  DEVICE,
  FAILURE,
  FRAME,
  OUT_OF_MEMORY,
  PIN,
  PYTEST,
  RUNNER,
  SIZE,
  TEST_NAME,
} from './words.js';

const HISTORY = 256;
/** How many lines apart two messages about one failure may be. */
const NEAR = 3;
const STACK_FRAME =
  /^\W*(?:frame #\d|\d+ +0x|at \S|Host Frame|Exception raised from|current device: )|^\S+:\d+: \w+\s*$/;

/** Finds the failures in a stream of text, in constant memory. */
export class LogScanner {
  readonly #tally = new FindingLists();
  readonly #place: Place = { test: undefined, telling: 'live', retells: false };
  readonly #runners = new RunnerTracker(this.#place, (distance) => this.#earlier(distance));
  readonly #pytest = new PytestTracker(this.#place, () => {
    this.#close();
    this.#tally.endSession();
  });
  readonly #splitter: LineSplitter;
  readonly #history: string[] = [];
  /** Positions count the lines that are not empty. */
  #position = 0;
  #allocatorNamedAt = 0;
  #previousWords = 0;

  /** The latest incident stays open, since the next lines may add to it. */
  #open: Incident | undefined;
  #openAt = 0;
  #latestSizeBytes: number | null = null;
  #latestWords = 0;
  #isChained = false;
  #stackUntil = 0;

  /** `isReport` says that the text is a failure as pytest prints it, with source around the error. */
  constructor({ firstLine = 1, isReport = false } = {}) {
    this.#splitter = new LineSplitter((text, words, line) => this.#read(text, words, line), firstLine);
    if (isReport) this.#place.reportColumn = 0;
  }

  push(text: string): void {
    this.#splitter.push(text);
  }

  finish(): Lists {
    this.#splitter.end();
    this.#close();
    return this.#tally.finish();
  }

  #read(whole: string, words: number, line: number): void {
    this.#history[++this.#position % HISTORY] = whole;
    if (words & (PIN | DEVICE)) this.#allocatorNamedAt = this.#position;
    if (words & CHAINED && this.#position - this.#openAt <= 2 * NEAR) this.#isChained = true;
    if (this.#position <= this.#stackUntil) this.#readStack(whole, words);
    if (words & (RUNNER | PYTEST) || isCandidate(words)) this.#judge(whole, words, line);
    this.#previousWords = words;
  }

  #judge(whole: string, wholeWords: number, line: number): void {
    const unprefixed = stripPrefix(whole);
    let text = unprefixed;
    if (wholeWords & RUNNER) text = this.#runners.read(whole, text, line);
    if (wholeWords & PYTEST || this.#place.telling === 'report') text = this.#pytest.read(whole, text, line);
    if (!isCandidate(wholeWords)) return;
    if (wholeWords & TEST_NAME) text = dropTestNames(text);
    // A job's name in the prefix, like a test's name, is not part of the message.
    const isTrimmed = text.length < unprefixed.length || (text.length < whole.length && findJobEnd(whole) > 0);
    const words = isTrimmed ? findWords(text) : wholeWords;
    const call = words & ASSERTED ? this.#findAssertedCall(text) : undefined;
    const kind = call ? findKind(call, findWords(call)) : findKind(text, words);
    const reason = call ? 'oom' : findReason(text, words, kind);
    if (!reason) return;
    const test = this.#runners.findTest(whole, line);
    const { telling, retells } = this.#place;
    const sizeBytes = words & SIZE ? findSizeBytes(text) : null;
    const incident: Incident = {
      reason,
      kind,
      line,
      text: unprefixed,
      evidence: call ?? null,
      sizeBytes,
      test,
      telling,
      retells,
    };
    const column = this.#place.reportColumn;
    const followsFrame = this.#previousWords & FRAME && /^(?:E {3}| *\|)? {4}/.test(unprefixed);
    const isEcho = followsFrame || (column !== undefined && isReportEcho(whole.slice(column)));
    if (isEcho || (!test?.suppressed && isMention(unprefixed, wholeWords))) {
      if (reason === 'oom') this.#tally.add('mentions', incident);
      return;
    }
    const isOnlyCounted = reason === 'oom' && this.#tally.isOnlyCounted(incident);
    if (kind === 'ambiguous' && !isOnlyCounted) this.#lookBack(incident, whole, words);
    if (!this.#extend(incident, words)) {
      this.#close();
      this.#open = incident;
    }
    this.#openAt = this.#position;
    this.#latestSizeBytes = sizeBytes ?? this.#latestSizeBytes;
    this.#latestWords = words;
    this.#isChained = false;
    this.#stackUntil = this.#open?.kind === 'ambiguous' && !isOnlyCounted ? this.#position + 2 * NEAR : 0;
  }

  #earlier(distance: number): string {
    return this.#history[(this.#position - distance) % HISTORY] ?? '';
  }

  /** googletest and Catch2 print an assertion's CUDA call, and below it the status as a bare number. */
  #findAssertedCall(text: string): string | undefined {
    const value = /^\s*(?:(Which is: 2)|2 == 0|0 == 2)\s*$/.exec(text);
    const call = value ? stripPrefix(this.#earlier(value[1] ? 1 : 2)) : '';
    return /^\s*(?:(?:REQUIRE|CHECK)\( (?:\w+ ?== ?)?)?cu(?:da)?[A-Z]\w+\(/.test(call) ? call : undefined;
  }

  /** Reads what the lines before an error add: its traceback, or the first half of a wrapped message. */
  #lookBack(incident: Incident, whole: string, words: number): void {
    const before = this.#previousWords;
    const isSecondHalf = !(words & CUDA) && before & CUDA && !(before & OUT_OF_MEMORY);
    if (isSecondHalf && (incident.reason === 'oom' || before & FAILURE)) {
      const evidence = stripPrefix(this.#earlier(1));
      const joined = dropTestNames(`${evidence} ${incident.text}`);
      const joinedWords = findWords(joined) | words;
      const kind = findKind(joined, joinedWords);
      if (incident.reason === 'oom' || findReason(joined, joinedWords, kind) === 'oom') {
        Object.assign(incident, { reason: 'oom', kind, evidence, sizeBytes: findSizeBytes(joined) });
        if (this.#openAt === this.#position - 1) this.#open = undefined;
      }
    }
    const reach = Math.min(HISTORY - 1, this.#position - 1, this.#position - this.#openAt + 4 * NEAR);
    if (incident.kind !== 'ambiguous' || this.#allocatorNamedAt < this.#position - reach) return;
    if (this.#allocatorNamedAt <= this.#openAt && this.#open?.reason === incident.reason) return;
    const earlier = Array.from({ length: reach }, (_, index) => this.#earlier(index + 1));
    const column = this.#place.reportColumn;
    const hint = findTracebackHint(whole, earlier, column === undefined ? stripPrefix : (text) => text.slice(column));
    if (!hint) return;
    Object.assign(incident, hint);
    if (incident.reason === 'other-oom' && !/MemoryError: (?:Unable|std)|CPUAllocator|Errno/.test(whole))
      incident.reason = 'oom';
  }

  /** C++, Java and llama.cpp print the stack or the failed statement after the error. */
  #readStack(whole: string, words: number): void {
    const text = stripPrefix(whole);
    const isFrame = STACK_FRAME.test(text);
    if (isFrame) this.#stackUntil = this.#position + 2;
    if (!this.#open || !(words & (PIN | DEVICE))) return;
    const hint = (isFrame || this.#earlier(1).includes('current device: ')) && findFrameHint(text);
    if (!hint) return;
    Object.assign(this.#open, hint);
    this.#stackUntil = 0;
  }

  /** Adds a line to the open incident when it tells of the same failure. */
  #extend(next: Incident, words: number): boolean {
    const open = this.#open;
    if (!open || open.test !== next.test || open.telling !== next.telling) return false;
    if (open.kind !== next.kind && open.kind !== 'ambiguous' && next.kind !== 'ambiguous') return false;
    const [wasStated, isStated] = [hasStatus(open.reason), hasStatus(next.reason)];
    const shrink = next.sizeBytes && this.#latestSizeBytes ? next.sizeBytes / this.#latestSizeBytes : undefined;
    const isNear = this.#position - this.#openAt <= NEAR;
    // TensorFlow and XLA ask again for nine tenths of the size.
    const isRetry = shrink !== undefined && Math.abs(shrink - 0.9) < 0.005;
    const isCompanion = !(wasStated && isStated) && words !== this.#latestWords && (wasStated || (shrink ?? 1) === 1);
    const isExplained = isNear && next.test !== undefined && /^E? +\+ +where /.test(next.text);
    const isRestated = open.reason === next.reason && (this.#isChained || isExplained || (isNear && isRetry));
    if (!isRestated && !(isNear && (isCompanion || (isRetry && !isStated)))) return false;
    if (wasStated && open.reason !== 'oom' && next.reason === 'not-allocated' && open.kind !== next.kind) return false;
    if (isStated || open.reason === 'other-oom') open.reason = next.reason;
    if (open.kind === 'ambiguous' && next.kind !== 'ambiguous') {
      open.kind = next.kind;
      open.evidence = next.evidence ?? next.text;
    }
    open.sizeBytes ??= next.sizeBytes;
    return true;
  }

  #close(): void {
    const list = this.#open && chooseList(this.#open);
    if (this.#open && list) this.#tally.add(list, this.#open);
    this.#open = undefined;
  }
}

function hasStatus(reason: Reason): boolean {
  return reason === 'oom' || reason === 'refused' || reason === 'no-device';
}

function chooseList({ reason, kind, test }: Incident): ListName | undefined {
  if (reason === 'oom' || reason === 'not-allocated') return test?.suppressed ? 'suppressed' : 'ooms';
  if (reason === 'other-oom') return test?.suppressed ? 'suppressed' : 'otherOoms';
  return reason !== 'no-device' && kind === 'pinned' ? 'failedPins' : undefined;
}
