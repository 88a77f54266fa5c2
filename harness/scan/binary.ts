// Content that the scanner cannot read, and so cannot call clean.

const WINDOW_LENGTH = 4096;
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what is counted
const CONTROL = /[\x01-\x06\x0e-\x1a\x1c-\x1f]/g;
const NOT_ASCII_RUN = /[\u0900-\u7e7e]{10,}/g;
const PLAIN_WORDS = /cuda|CUDA|[a-z]{2}:? [a-z]{2,20}:? [a-z]{2,20} [a-z]{2}/;

/** Whether a file that starts with this text is binary. */
export function isBinary(start: string): boolean {
  const text = start.slice(0, WINDOW_LENGTH);
  return count(text, CONTROL) > Math.max(4, text.replaceAll('\0', '').length / 50) || isRandom(text);
}

/** Whether part of a text is compressed data, or plain bytes that were read as the UTF-16 before them. */
export function holdsNoise(text: string): boolean {
  for (let at = text.indexOf('\ufffd'); at >= 0; at = text.indexOf('\ufffd', at + WINDOW_LENGTH)) {
    const window = text.slice(at, at + WINDOW_LENGTH);
    if (window.length >= 64 && isRandom(window)) return true;
  }
  // Two letters make one Chinese character. The bytes of real Chinese spell no words.
  return (text.match(NOT_ASCII_RUN) ?? []).some((run) =>
    PLAIN_WORDS.test(Buffer.from(run, 'utf16le').toString('latin1')),
  );
}

/** Text in a legacy code page has invalid bytes too, but no control codes. Appended UTF-16 has both, and line ends. */
function isRandom(text: string): boolean {
  const { length } = text.replaceAll('\0', '');
  const controls = count(text, CONTROL) + count(text, /\0{2,}/g);
  return controls > length / 50 && count(text, /\ufffd/g) > length / 10 && !text.includes('\r\0\n\0');
}

function count(text: string, pattern: RegExp): number {
  return text.match(pattern)?.length ?? 0;
}
