import { setFlagsFromString } from 'node:v8';

/**
 * On a machine with plenty of RAM, V8 lets garbage grow to several times the live heap, and that is memory taken from
 * the cases under test. For a program's entry only: a library must not change its host's collector.
 */
export function keepHeapSmall(): void {
  setFlagsFromString('--heap-growing-percent=20');
  setFlagsFromString('--semi-space-growth-factor=1');
}
