/** Text from a child, a driver or a file, made safe for a terminal: control characters become spaces. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n]/gu, ' ');
}

/** A word that the user gave, short enough to quote in an error. */
export function cite(word: string): string {
  return `'${word.length > 60 ? `${word.slice(0, 60)}...` : word}'`;
}
