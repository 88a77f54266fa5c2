import { copyFileSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, expect, test, vi } from 'vitest';
import { splitWords } from '../../../../harness/shared/text/split.js';
import { findCompiler } from '../../../../harness/shared/toolchain/compiler.js';
import { commandLines } from '../../../../harness/shared/toolchain/flags.js';
import { identifyCompiler } from '../../../../harness/shared/toolchain/identify.js';

const folder = mkdtempSync(join(tmpdir(), 'pinprobe compilers '));
const hostTriple = process.platform === 'win32' ? 'x86_64-w64-mingw32' : 'x86_64-linux-gnu';
afterEach(() => vi.unstubAllEnvs());
afterAll(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));

function answering(name, text) {
  writeFileSync(join(folder, name), `console.error(${JSON.stringify(text)})`);
  return [process.execPath, join(folder, name)];
}

test.each([
  ['  -O1   -g ', ['-O1', '-g']],
  ['-I"a b" \'-DX="y"\' ""', ['-Ia b', '-DX="y"', '']],
  [String.raw`/IC:\sdk\include "C:\Program Files\x\"`, ['/IC:\\sdk\\include', 'C:\\Program Files\\x\\']],
  ["-I/home/o'neil", ["-I/home/o'neil"]],
])('splits %s', (text, words) => {
  expect(splitWords('CXXFLAGS', text)).toEqual(words);
});

test('an unclosed quote is refused', () => {
  expect(() => splitWords('CXXFLAGS', '-I"a b')).toThrow('CXXFLAGS has a quote that is never closed');
});

test('CXX may be an unquoted path with spaces, followed by arguments', async () => {
  const program = join(folder, process.platform === 'win32' ? 'my cc.exe' : 'my cc');
  (process.platform === 'win32' ? copyFileSync : symlinkSync)(process.execPath, program);
  const [, script] = answering('gcc', `Target: ${hostTriple}\ngcc version 99.1 (Test)`);
  vi.stubEnv('CXX', `${program} "${script}" -m64`);
  const compiler = await findCompiler();
  expect(compiler.description).toBe(`gcc version 99.1 (${hostTriple})`);
  expect((await compiler.prepare()).command).toEqual([program, script, '-m64']);
});

test('a wrong CXX is an error, not a reason to take another compiler', async () => {
  vi.stubEnv('CXX', 'no-such-compiler -O2');
  await expect(findCompiler()).rejects.toThrow('Cannot use the compiler in CXX (no-such-compiler -O2): not found.');
});

test('with no compiler, the error lists what was tried and offers --probe', async () => {
  for (const name of ['PATH', 'ProgramFiles(x86)']) vi.stubEnv(name, folder);
  vi.stubEnv('CXX', '');
  await expect(findCompiler()).rejects.toThrow(/^No C\+\+ compiler found\. Tried .*g\+\+ \(not found\).*--probe/);
});

test.each([
  ['cl', 'Microsoft (R) C/C++ Optimizing Compiler Version 19.44.35211 for x64', { dialect: 'msvc' }],
  ['cl', '用于 x64 的 Microsoft (R) C/C++ 优化编译器 19.29.30154 版', { description: 'MSVC 19.29.30154 (x64)' }],
  ['clang-cl', 'clang version 18.1.8\nTarget: x86_64-pc-windows-msvc', { dialect: 'msvc', system: 'windows' }],
  ['clang++', 'clang version 18.1.8\nTarget: x86_64-pc-windows-msvc', { dialect: 'clang-msvc', system: 'windows' }],
  ['clang++', 'clang version 18.1.8\nTarget: x86_64-w64-windows-gnu', { dialect: 'gnu', system: 'windows' }],
  ['g++', 'Target: aarch64-linux-gnu\ngcc version 13.2.0 (Ubuntu)', { dialect: 'gnu', system: 'linux' }],
])('recognises %s from "%s"', async (name, text, traits) => {
  vi.stubEnv('INCLUDE', 'set');
  expect(await identifyCompiler(answering(name, text))).toMatchObject(traits);
});

test.each([
  ['cl', 'Microsoft (R) C/C++ Optimizing Compiler Version 19.44.35211 for x86', 'does not build for x64'],
  ['g++', 'Target: i686-w64-mingw32\ngcc version 8.1.0', 'not 64-bit'],
  ['g++', 'Target: x86_64-pc-cygwin\ngcc version 12.4.0', 'neither Linux nor Windows'],
  ['g++', 'hello', 'does not answer'],
])('refuses %s that says "%s"', async (name, text, reason) => {
  expect(await identifyCompiler(answering(name, text))).toContain(reason);
});

test('MSVC gets the static runtime, and CXXFLAGS last', () => {
  vi.stubEnv('CXXFLAGS', '/WX');
  const lines = commandLines({ dialect: 'msvc', system: 'windows' }, { kind: 'library' });
  expect(lines.compile('a.cpp', 'a.obj').join(' ')).toMatch(/\/MT .*\/std:c\+\+17 .*\/c a\.cpp \/Foa\.obj \/WX$/);
  expect(lines.link(['a.obj'], 'a.dll')).toEqual([['/nologo', '/O2', '/MT', '/LD', 'a.obj', '/Fea.dll', '/WX']]);
});

test('a Linux library is compiled without link-time optimization, whatever CXXFLAGS says', () => {
  vi.stubEnv('CXXFLAGS', '-flto=auto');
  const words = commandLines({ dialect: 'gnu', system: 'linux' }, { kind: 'library' }).compile('a.cpp', 'a.o');
  expect(words.filter((word) => word.includes('lto'))).toEqual(['-flto=auto', '-fno-lto']);
});

test('Linux prefers the static runtime, except under a sanitizer', () => {
  const choices = () =>
    commandLines({ dialect: 'gnu', system: 'linux' }, { kind: 'executable' })
      .link(['a.o'], 'a')
      .map((args) => args.includes('-static-libstdc++'));
  vi.stubEnv('CXXFLAGS', '');
  expect(choices()).toEqual([true, false]);
  vi.stubEnv('CXXFLAGS', '-fsanitize=address');
  expect(choices()).toEqual([false]);
});
