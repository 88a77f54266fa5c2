// The framing of a ledger's records, which every version of the format shares.

export const HEAD_BYTES = 8;

/** Calls `visit` for each whole record, until it returns false. Returns whether that reached the end of the bytes. */
export function forEachRecord(bytes: Buffer, visit: (type: number, at: number, size: number) => boolean): boolean {
  let at = 0;
  while (at + HEAD_BYTES <= bytes.length) {
    const size = bytes.readUInt16LE(at + 6);
    const isWhole = size > 0 && size % 8 === 0 && at + size <= bytes.length;
    if (!isWhole || checkOf(bytes, at, size) !== bytes.readInt32LE(at)) break;
    if (!visit(bytes.readUInt16LE(at + 4), at, size)) break;
    at += size;
  }
  return at === bytes.length;
}

/** FNV-1a over the record's words after the first, which is where it is stored. */
export function checkOf(bytes: Buffer, at: number, size: number): number {
  let check = 2_166_136_261;
  for (let offset = at + 4; offset < at + size; offset += 4)
    check = Math.imul(check ^ bytes.readInt32LE(offset), 16_777_619);
  return check;
}

/** A signed 64-bit field. It is exact up to 2^53, which in nanoseconds is 104 days. */
export function readLong(view: DataView, at: number): number {
  return view.getUint32(at, true) + view.getInt32(at + 4, true) * 2 ** 32;
}

/** UTF-8 that is padded with zeros. */
export function readPadded(bytes: Buffer, start: number, end: number): string {
  const length = bytes.subarray(start, end).indexOf(0);
  return bytes.toString('utf8', start, length < 0 ? end : start + length);
}
