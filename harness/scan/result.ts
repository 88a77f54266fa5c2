/** Which memory the failed call asked for. `ambiguous` means that the text does not say. */
export type OomKind = 'pinned' | 'device' | 'ambiguous';

/** An OOM, as far as a piece of text describes it. */
export type TextOom = {
  /** Counts from 1. */
  line: number;
  kind: OomKind;
  /** The line without colour codes, cut to the part that matters when it is long. */
  text: string;
  /** The other line that settled `kind`, such as a frame of the traceback. */
  evidence: string | null;
  api: string | null;
  sizeBytes: number | null;
  test: string | null;
  /** The test is known to have passed, so the program handled this OOM. */
  testPassed: boolean;
};

export type Finding = TextOom & {
  file: string;
};

/** A full count, and the earliest few. */
export type Findings = {
  count: number;
  examples: Finding[];
};

export type ScannedFile = {
  file: string;
  format: 'log' | 'junit';
  /** After decompression. */
  sizeBytes: number;
  oomCount: number;
  firstOom: Finding | null;
};

export type ScanResult = {
  /** The first OOM of the first file that has one. */
  firstOom: Finding | null;
  firstPinnedOom: Finding | null;
  /** The OOMs after the first. A test counts once, however often its error is printed. */
  cascade: Findings;
  /** Pinning calls that failed for another reason, or gave none. */
  failedPins: Findings;
  /** Tests that were skipped or expected to fail because of an OOM. */
  suppressed: Findings;
  /** Memory ran out, but nothing ties it to CUDA: the kernel's OOM killer, a compiler, a Java heap. */
  otherOoms: Findings;
  /** Lines that name a CUDA OOM without reporting one: source code, advice, hints. */
  mentions: Findings;
  files: ScannedFile[];
  /** What could not be read, or only in part. An earlier OOM may hide there. */
  problems: string[];
};
