// Turns the lines that probe-cpp/stack/stack.h describes into frames.
import { realpathSync } from 'node:fs';
import { posix } from 'node:path';
import { DATA_LOADER } from '../../shared/diagnosis/frameworks.js';
import { quietly } from '../../shared/errors.js';
import type { Frame } from '../../shared/record/frame.js';
import { libraryOfLinkedCode, libraryOfModule, libraryOfPythonFile } from './frame-library.js';
import { type Address, findSymbols, type Symbols } from './symbols.js';

export type Stack = {
  /** Innermost first. */
  frames: Frame[];
  /** What the thread is, when none of the frames is the user's own. */
  thread?: string;
  /** The file name of the native library that called the driver or the CUDA runtime. */
  calledThrough?: string;
  /** Why a thread that runs Python has native frames. */
  problem?: string;
};

type Lines = readonly string[];

const CUDA_RUNTIME = /(?:^|[\\/])(?:libcudart|cudart64_)[^\\/]*$/i;
const GAP: Frame = { file: '', line: 0, function: '(frames left out)', library: 'deep stack' };

/** Gives native frames their function, file and line, where this machine has a program that can. */
export async function nameStacks(stacks: readonly Lines[], cwd: string, limitMs?: number): Promise<Stack[]> {
  const addresses = listDistinctLines(stacks).flatMap((line) => readAddress(line) ?? []);
  // Libraries' frames are folded away in reports, and their files can take minutes to read.
  const own = addresses.filter(({ module }) => !libraryOfModule(withSlashes(module)));
  return readStacks(stacks, cwd, await findSymbols(own, limitMs));
}

/** Runs no program, so native frames stay a module and an offset. */
export function readStacks(stacks: readonly Lines[], cwd: string, symbols: Symbols = new Map()): Stack[] {
  // Programs mostly see their folder with links resolved.
  const folders = [cwd, quietly(() => realpathSync(cwd)) ?? cwd];
  const framesOf = new Map(listDistinctLines(stacks).map((line) => [line, readFrames(line, folders, symbols)]));
  return stacks.map((lines) => {
    const unmarked: Frame[] = [];
    for (const line of lines) for (const frame of framesOf.get(line) ?? []) unmarked.push(frame);
    // The copy has none of the spare room of an array that has grown.
    const frames = markWorkerStart(markLinkedCode(unmarked.slice()));
    const problem = describeProblem(lines);
    // The frames that could not be read may well be the user's.
    const thread = !problem && frames.every(({ library }) => library) && describeThread(frames, fieldOf(lines, 't'));
    const caller = fieldOf(lines, 'l') ?? frames.find(({ module }) => module && !CUDA_RUNTIME.test(module))?.module;
    const calledThrough = caller && posix.basename(withSlashes(caller));
    return { frames, ...(calledThrough && { calledThrough }), ...(thread && { thread }), ...(problem && { problem }) };
  });
}

/** There can be millions of lines, for which `flat` and `flatMap` are several times slower than a loop. */
function listDistinctLines(stacks: readonly Lines[]): string[] {
  const distinct = new Set<string>();
  for (const lines of stacks) for (const line of lines) distinct.add(line);
  return [...distinct];
}

/** One line holds several frames where calls were inlined, and none where it is of another kind or damaged. */
function readFrames(line: string, folders: string[], symbols: Symbols): Frame[] {
  if (line === 'g') return [GAP];
  const [, number, name = '', file = ''] = /^p\t(\d{1,10})\t([^\t]*)\t([^\t]*)$/.exec(line) ?? [];
  if (number) {
    const library = libraryOfPythonFile(withSlashes(file));
    return [{ file: shorten(file, folders), line: Number(number), function: name, ...(library && { library }) }];
  }
  const address = readAddress(line);
  if (!address) return [];
  const module = shorten(address.module, folders);
  const places = symbols.get(address.module)?.get(address.offset) ?? [{ function: '' }];
  return places.map(({ function: name, source }) => {
    const library =
      libraryOfModule(withSlashes(address.module)) ?? libraryOfLinkedCode(name, source && withSlashes(source.file));
    return {
      file: source ? shorten(source.file, folders) : module,
      line: source?.line ?? 0,
      function: name,
      module,
      offset: `0x${address.offset.toString(16)}`,
      ...(library && { library }),
    };
  });
}

/** Marks the innermost frames where they are a library that was linked into the user's own program, as nvcc does. */
function markLinkedCode(frames: Frame[]): Frame[] {
  const caller = frames.find(({ library, line }) => library === 'cuda' || line > 0);
  const count = caller?.module ? frames.indexOf(caller) : 0;
  if (count === 0) return frames;
  return frames.map((frame, index) => {
    if (index >= count || frame.module !== caller?.module) return frame;
    if (caller?.library === 'cuda') return { ...frame, library: 'cuda' };
    return frame.function || caller?.library ? frame : { ...frame, library: 'unnamed code' };
  });
}

/** xdist starts its workers with `python -c`, which is none of the user's code. */
function markWorkerStart(frames: Frame[]): Frame[] {
  const called = frames.findLastIndex(({ file }) => file !== '<string>');
  if (frames[called]?.library !== 'pytest') return frames;
  return frames.map((frame, index) => (index > called ? { ...frame, library: 'pytest' } : frame));
}

function readAddress(line: string): Address | undefined {
  const [, offset = '', module] = /^n\t([\da-f]{1,13})\t([^\t]+)$/.exec(line) ?? [];
  return module ? { module, offset: Number.parseInt(offset, 16) } : undefined;
}

function fieldOf(lines: Lines, kind: string): string | undefined {
  return lines.find((line) => line[0] === kind && line[1] === '\t')?.slice(2);
}

function describeThread(frames: Frame[], name: string | undefined): string | undefined {
  if (name === 'pt_data_pin' || frames.some((frame) => frame.function === '_pin_memory_loop')) {
    return DATA_LOADER.thread;
  }
  if (name?.startsWith('pt_autograd')) return "PyTorch's autograd thread";
  if (name) return `thread ${name}`;
  const plumbing = ['python', 'pytest', 'libc', 'c++', 'windows', GAP.library];
  const outermost = frames.filter(({ library }) => !plumbing.includes(library)).at(-1);
  return outermost && `a thread that runs only ${outermost.library}'s code`;
}

function describeProblem(lines: Lines): string | undefined {
  const [unknown, unreadable] = [fieldOf(lines, 'v'), fieldOf(lines, 'c')];
  if (unknown) return `Stacks have no Python frames: pinprobe reads those of CPython 3.9 to 3.15, not ${unknown}.`;
  return unreadable && `Stacks have no Python frames: this build of Python ${unreadable} has an unknown layout.`;
}

function isWindowsPath(path: string): boolean {
  return /^(?:[a-z]:[\\/]|\\\\)/i.test(path);
}

function withSlashes(path: string): string {
  // On Linux a backslash is part of a name.
  if (path.startsWith('/')) return posix.normalize(path);
  const slashed = path.replace(/^\\\\\?\\(?=[a-z]:)/i, '').replaceAll('\\', '/');
  return slashed.startsWith('//') || slashed === '' ? slashed : posix.normalize(slashed);
}

function shorten(path: string, folders: string[]): string {
  const whole = withSlashes(path);
  const fold = (text: string) => (isWindowsPath(path) ? text.toLowerCase() : text);
  const starts = folders.map((folder) => withSlashes(folder).replace(/\/?$/, '/'));
  const start = starts.find((folder) => fold(whole.slice(0, folder.length)) === fold(folder));
  if (start) return whole.slice(start.length);
  return isWindowsPath(path) ? path : whole;
}
