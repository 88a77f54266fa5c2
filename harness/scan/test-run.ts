/** A test, as far as the log has told. Later lines may fill in its full name and that it passed. */
export type LoggedTest = {
  name: string;
  /** Where in the log it ran, when its failure is printed later and in another order. */
  ranAt?: number;
  /** Its last line, once that is known. */
  endedAt?: number | undefined;
  passed?: boolean;
  /** Skipped, or expected to fail. */
  suppressed?: boolean;
  /** A bit for each list that it has been counted in, so that it counts once in each. */
  counted?: number;
};

/** pytest tells of one failure up to three times: as it happens, in a report and in the summary. */
export type Telling = 'live' | 'report' | 'summary';

/** Where a line stands. */
export type Place = {
  test: LoggedTest | undefined;
  telling: Telling;
  /** In text that tells of the failure above it again, or of what led to it: captured output, a JUnit body. */
  retells: boolean;
  /** The width of the line's prefix, while inside a traceback as pytest prints it. */
  reportColumn?: number | undefined;
};
