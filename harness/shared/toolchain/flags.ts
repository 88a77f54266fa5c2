// The command lines of each compiler dialect.

import { splitWords } from '../text/split.js';
import type { Compiler } from './identify.js';
import type { Kind } from './parts.js';

export type Recipe = {
  kind: Kind;
  includeFolders?: readonly string[];
  /** In the compiler's own dialect. CXXFLAGS follows them. */
  flags?: readonly string[];
  /** For a Linux library: the file that lists its exports. */
  versionScript?: string | undefined;
};

export type CommandLines = {
  objectSuffix: string;
  compile: (source: string, object: string) => string[];
  /** Alternatives: the first that works is taken. */
  link: (objects: string[], output: string) => string[][];
};

export function commandLines(compiler: Pick<Compiler, 'dialect' | 'system'>, recipe: Recipe): CommandLines {
  const extra = [...(recipe.flags ?? []), ...splitWords('CXXFLAGS', process.env.CXXFLAGS ?? '')];
  return compiler.dialect === 'msvc' ? msvcLines(recipe, extra) : gnuLines(compiler, recipe, extra);
}

function msvcLines({ kind, includeFolders = [] }: Recipe, extra: string[]) {
  const language = ['/std:c++17', '/permissive-', '/EHsc', '/utf-8', '/W3', '/D_CRT_SECURE_NO_WARNINGS'];
  const includes = includeFolders.map((folder) => `/I${folder}`);
  // /MT links the runtime statically, so that the result starts on a machine with no Visual C++ redistributable.
  const common = ['/nologo', '/O2', '/MT'];
  return {
    objectSuffix: '.obj',
    compile: (source, object) => [...common, ...language, ...includes, '/c', source, `/Fo${object}`, ...extra],
    link: (objects, output) => [
      [...common, ...(kind === 'library' ? ['/LD'] : []), ...objects, `/Fe${output}`, ...extra],
    ],
  } satisfies CommandLines;
}

function gnuLines({ dialect, system }: Pick<Compiler, 'dialect' | 'system'>, recipe: Recipe, extra: string[]) {
  const { kind, includeFolders = [], versionScript } = recipe;
  const linux = system === 'linux';
  const library = kind === 'library';
  const options = [
    ...['-std=c++17', '-O2', '-Wall', '-Wextra'],
    ...(linux ? ['-pthread'] : []),
    ...(linux && library ? ['-fPIC', '-fvisibility=hidden', '-fvisibility-inlines-hidden'] : []),
    ...(dialect === 'clang-msvc' ? ['-D_CRT_SECURE_NO_WARNINGS'] : []),
    ...includeFolders.map((folder) => `-I${folder}`),
  ];
  const linked = [
    ...(linux ? ['-ldl', '-pthread'] : []),
    ...(versionScript ? [`-Wl,--version-script=${versionScript}`] : []),
  ];
  // Our libraries have assembly that link-time optimization cannot see into. With it, the simulator crashes.
  const overrides = linux && library ? ['-fno-lto'] : [];
  return {
    objectSuffix: '.o',
    compile: (source, object) => [...options, ...extra, ...overrides, '-c', source, '-o', object],
    link: (objects, output) =>
      runtimeChoices(dialect, linux, extra).map((runtime) => [
        ...(library ? ['-shared'] : []),
        ...runtime,
        ...objects,
        ...['-o', output],
        ...extra,
        ...linked,
      ]),
  } satisfies CommandLines;
}

function runtimeChoices(dialect: Compiler['dialect'], linux: boolean, extra: string[]): string[][] {
  // With Microsoft's runtime, clang++ links the static one by default.
  if (dialect === 'clang-msvc') return [[]];
  if (!linux) return [['-static']];
  // Sanitizers need the shared runtime. It is also the second choice, because not every system has the static one
  // installed.
  return extra.some((flag) => flag.startsWith('-fsanitize=')) ? [[]] : [['-static-libstdc++', '-static-libgcc'], []];
}
