import { closeSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync, writeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { execa } from 'execa';
import type { ScanResult } from '../harness/scan/result.js';
import type { Figure } from './figure.js';

const MIB = 1024 ** 2;
const INPUT_BYTES = 1024 * MIB;
const LIMIT_SECONDS = 20;
const LIMIT_MIB = 200;
const LAST_LINE = ' cudaHostAlloc failed: out of memory\n';

interface Input {
  name: string;
  /** Repeated to fill the file, which then ends in a pinned OOM. */
  makeRecord: (index: number) => string;
  oomsInRecord: number;
}

const stamp = (index: number): string => `${new Date(1_700_000_000_000 + index * 7).toISOString()} `;

const INPUTS: Input[] = [
  {
    name: 'ordinary log',
    makeRecord: (index) =>
      [
        `[${index}/90000] Building CUDA object src/CMakeFiles/kernels.dir/reduce_${index}.cu.o`,
        `INFO step ${index} loss=0.${index} lr=3e-4 device=cuda:0 pin_memory=True 1843 samples/s`,
        `tests/test_memory.py::test_copy[float32-${index}] \x1b[32mPASSED\x1b[0m [ ${index % 100}%]`,
        `  Downloading package_${index}-1.2.3-cp312-cp312-win_amd64.whl (12.5 MB)`,
      ]
        .map((line) => `${stamp(index)}${line}\r\n`)
        .join(''),
    oomsInRecord: 0,
  },
  {
    name: 'an OOM on every line',
    makeRecord: (index) =>
      [
        'RuntimeError: CUDA error: out of memory',
        `ggml_cuda_host_malloc: failed to allocate ${index}.00 MiB of pinned memory: out of memory`,
        `torch.OutOfMemoryError: CUDA out of memory. Tried to allocate ${index}.00 MiB. GPU 0 has 3 MiB free.`,
        'CUDA_ERROR_OUT_OF_MEMORY: The API call failed because it was unable to allocate enough memory.',
      ]
        .map((line) => `${stamp(index)}${line}\n`)
        .join(''),
    oomsInRecord: 4,
  },
  {
    name: 'one huge line',
    makeRecord: (index) => `{"step":${index},"device":"cuda:0","status":"ok","loss":0.${index}},`,
    oomsInRecord: 0,
  },
];

/** Times the built `scan` command on 1 GiB of each kind of log, and checks its answers. */
export async function benchScan(): Promise<Figure[]> {
  const folder = mkdtempSync(join(tmpdir(), 'pinprobe-bench-scan-'));
  try {
    const figures: Figure[] = [];
    for (const input of INPUTS) figures.push(...(await measure(input, folder)));
    return figures;
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

async function measure(input: Input, folder: string): Promise<Figure[]> {
  const [log, hook, peak] = [join(folder, 'input.log'), join(folder, 'peak.mjs'), join(folder, 'peak.txt')];
  const expected = writeInput(log, input);
  writeFileSync(
    hook,
    `import { writeFileSync } from 'node:fs';
    process.on('exit', () => writeFileSync(${JSON.stringify(peak)}, JSON.stringify(process.resourceUsage())));`,
  );
  const args = ['--import', pathToFileURL(hook).href, 'dist/cli.js', 'scan', '--json', log];
  const { exitCode, stdout, stderr, durationMs } = await execa(process.execPath, args, { reject: false });
  if (exitCode !== 1) throw new Error(`scan of ${input.name} exited ${exitCode}, not 1: ${stderr}`);
  const { firstOom, cascade }: ScanResult = JSON.parse(stdout);
  if (firstOom?.line !== expected.line || cascade.count !== expected.cascade) {
    const found = { line: firstOom?.line, cascade: cascade.count };
    throw new Error(`scan of ${input.name} found ${JSON.stringify(found)}, not ${JSON.stringify(expected)}`);
  }
  const usage: NodeJS.ResourceUsage = JSON.parse(readFileSync(peak, 'utf8'));
  const name = `scan 1 GiB, ${input.name}`;
  return [
    { name: `${name}: time`, value: durationMs / 1000, unit: 's', limit: LIMIT_SECONDS },
    { name: `${name}: CPU time`, value: (usage.userCPUTime + usage.systemCPUTime) / 1e6, unit: 's' },
    { name: `${name}: peak memory`, value: usage.maxRSS / 1024, unit: 'MiB', limit: LIMIT_MIB },
  ];
}

function writeInput(path: string, { makeRecord, oomsInRecord }: Input): { line: number; cascade: number } {
  const records = Array.from({ length: 20_000 }, (_, index) => makeRecord(index));
  const text = records.join('');
  const block = Buffer.from(text);
  const blocks = Math.ceil(INPUT_BYTES / block.length);
  const file = openSync(path, 'w');
  for (let index = 0; index < blocks; index++) writeFileSync(file, block);
  writeSync(file, LAST_LINE);
  closeSync(file);
  const lastLine = (text.split('\n').length - 1) * blocks + 1;
  return { line: oomsInRecord > 0 ? 1 : lastLine, cascade: oomsInRecord * records.length * blocks };
}
