// The adapter for PyTorch's pinned cache, against a stand-in on the simulator: on Linux, and with Microsoft's ABI under Wine.
import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { listLedgerFiles, readLedger } from '../../harness/program/ledger/read.js';
import { CLI, callCli, readRecord, scratch } from '../support/cli.js';
import { buildStandin, STANDIN_SOURCES } from '../support/pytorch.js';
import { runWine, WINDOWS_NODE, windowsPath } from '../support/wine.js';

const MIB = 2 ** 20;
const TORCH_FIRST = 'torch = import_torch(); start_cuda()';

/** Runs Python source, and returns what each of its lines holds at the end: MiB, of which rounding, and the cache. */
async function run(system, source, { variant = '', flags = [] } = {}) {
  const [out, script] = [scratch(), join(scratch(), 'script.py')];
  const path = system === 'linux' ? resolve : windowsPath;
  const folders = [await buildStandin(system, variant), STANDIN_SOURCES].map((each) => JSON.stringify(path(each)));
  const start = `import os, sys; os.environ["STANDIN"] = ${folders[0]}; sys.path.append(${folders[1]}); from standin import *`;
  writeFileSync(script, `${start}\n${source}`);
  const python = path(system === 'linux' ? '.cache/pythons/3.12/bin/python' : '.cache/win-python/python.exe');
  const words = ['--simulate', '--name', 'torch', '--out', path(out), ...flags, '--', python, '-B', path(script)];
  if (system === 'linux') await callCli(['exec', ...words]);
  else {
    const built = scratch();
    await callCli(['build', '--target', 'win-x64', '--out', built]);
    await runWine(WINDOWS_NODE, [path(CLI), 'exec', '--probe', path(join(built, 'pinprobe-probe.exe')), ...words]);
  }

  const [result] = readRecord(out).cases;
  const folder = join(out, 'cases/exec-torch');
  const ledgers = listLedgerFiles(folder).map((file) => readLedger(folder, file));
  const ledger = ledgers.reduce((first, other) => (other.startNs < first.startNs ? other : first));
  const lines = readFileSync(script, 'utf8').split('\n');
  return { result, ledger, caches: result.facts.ledger.caches, held: sumHoldings(ledger, lines) };
}

/** By the comment on the innermost line of the script, with the owner if there is one. */
function sumHoldings(ledger, lines) {
  const findLabel = (stack) => {
    if (stack === 0) return 'no line';
    const [, line] = /^p\t(\d+)\t.*script\.py$/.exec(ledger.stacks.frames[stack]) ?? [];
    return line ? lines[line - 1].split('# ')[1] : findLabel(ledger.stacks.callers[stack]);
  };
  const held: Record<string, number[]> = {};
  for (let index = 0; index < ledger.changeCount; index++) {
    const { holder, bytes, roundingBytes } = ledger.changeAt(index);
    const parts = [holder.isIdle ? 'idle' : findLabel(holder.stack), holder.owner?.name, !holder.cache && 'no cache'];
    const label = parts.filter(Boolean).join(', ');
    const [sum, rounding] = held[label] ?? [0, 0];
    held[label] = [sum + bytes / MIB, rounding + roundingBytes / MIB];
  }
  return Object.fromEntries(Object.entries(held).filter(([, [sum, rounding]]) => sum !== 0 || rounding !== 0));
}

const REUSE = `first = torch.makeTensor(3 * MIB)  # first
spare = torch.makeTensor(8 * MIB)  # spare
torch.dropTensor(first); torch.dropTensor(spare); torch.dropTensor(torch.makeTensor(0))
torch.makeTensor(5 * MIB // 2)  # second
`;
const AFTER_REUSE = { second: [4, 1.5], idle: [8, 0] };
const WITHOUT_ADAPTER = { 'first, no cache': [4, 0], 'spare, no cache': [8, 0] };

describe.each(['linux', 'windows'])('on %s', (system) => {
  test.each(['', 'VERSION_2_7'])('a block changes hands, and a kill loses nothing %s', async (variant) => {
    const { held, caches, ledger } = await run(system, `${TORCH_FIRST}\n${REUSE}die()`, { variant });
    expect([held, caches, ledger.exited]).toEqual([AFTER_REUSE, [{ name: 'PyTorch' }], false]);
  });

  test('an exception passes through, and later pins are not taken for the cache', async () => {
    const { held, result, ledger } = await run(
      system,
      `${TORCH_FIRST}
assert not torch.makeTensor(1 << 50)
pin_directly(MIB)  # after an OOM
settings.fails_without_driver = 1
assert not torch.makeTensor(MIB)
pin_directly(2 * MIB)  # after another error
settings.fails_without_driver = 0
${REUSE}`,
    );
    const direct = { 'after an OOM, no cache': [1, 0], 'after another error, no cache': [2, 0] };
    expect([result.outcome, held]).toEqual(['passed', { ...AFTER_REUSE, ...direct }]);
    expect(ledger.failedCalls).toMatchObject([{ bytes: 2 ** 50, holder: { cache: 'PyTorch' } }]);
  });

  test('CUDA may start before the allocator is registered', async () => {
    const { held, result } = await run(
      system,
      `settings.before_registering = Callback(start_cuda); torch = import_torch()
pin_directly(MIB)  # direct
${REUSE}`,
    );
    expect([result.outcome, held]).toEqual(['passed', { ...AFTER_REUSE, 'direct, no cache': [1, 0] }]);
  });

  test.each([
    ['OTHER_CLASS', 'allocator is not the one'],
    ['OTHER_FUNCTIONS', 'has other functions'],
    ['OTHER_POINTER', 'pointers are not laid out'],
  ])('%s leaves the answer of the driver, and says why', async (variant, reason) => {
    const { held, caches, result } = await run(system, `${TORCH_FIRST}\n${REUSE}`, { variant });
    expect([result.outcome, held, caches[0].problem]).toEqual([
      'passed',
      WITHOUT_ADAPTER,
      expect.stringContaining(reason),
    ]);
  });
});

test('an unknown block is held until it is unpinned', async () => {
  const { held, caches } = await run('linux', `${TORCH_FIRST}\n${REUSE}`, { variant: 'OTHER_BLOCK' });
  expect(held).toEqual({ first: [4, 0], 'spare, no cache': [8, 0] });
  expect(caches[0].problem).toContain('blocks are not laid out');
});

test('--no-inspect looks into no cache', async () => {
  const { held, caches, result } = await run('linux', `${TORCH_FIRST}\n${REUSE}`, { flags: ['--no-inspect'] });
  expect([held, caches, result.facts.noInspect]).toEqual([WITHOUT_ADAPTER, [], true]);
});

test.each([
  ['PyTorch is loaded after CUDA has started', 'start_cuda(); torch = import_torch()'],
  ['CUDA starts inside the first pin', 'torch = import_torch(); settings.before_pinning = Callback(start_cuda)'],
])('when %s, a block that was missed is taken up at its next use', async (_, start) => {
  expect((await run('linux', `${start}\n${REUSE}`)).held).toEqual(AFTER_REUSE);
});

test.each(['linux', 'windows'])('on %s, a block belongs to the test that has it now', async (system) => {
  const { held } = await run(
    system,
    `os.environ["PYTEST_CURRENT_TEST"] = "first (call)"; ${TORCH_FIRST}
for tensor in [torch.makeTensor(MIB) for _ in range(8)]: torch.dropTensor(tensor)
for name in "first", "second", None, "tëst", "second":
    if not name: del os.environ["PYTEST_CURRENT_TEST"]
    elif name != "first": os.environ["PYTEST_CURRENT_TEST"] = name + " (call)"
    os.environ["PYTEST_CURRENT_TEST_2"] = "another variable"
    torch.makeTensor(MIB)  # kept`,
  );
  expect(held).toEqual({
    'kept, first': [1, 0],
    'kept, second': [2, 0],
    kept: [1, 0],
    'kept, tëst': [1, 0],
    idle: [3, 0],
  });
});

test('a block belongs to its test in a program that refuses audit hooks', async () => {
  const { held } = await run(
    'linux',
    `import time
def refuse(event, _):
    if event == "sys.addaudithook": raise RuntimeError()
sys.addaudithook(refuse); ${TORCH_FIRST}
for name in "a", "b":
    os.environ["PYTEST_CURRENT_TEST"] = name + " (call)"; time.sleep(0.01)
    tensor = torch.makeTensor(MIB)  # in a test
    if name == "a": torch.dropTensor(tensor)`,
  );
  expect(held).toEqual({ 'in a test, b': [1, 0] });
});

test('code that is compiled again and again at one address is told apart by its file', async () => {
  const { ledger } = await run(
    'linux',
    `${TORCH_FIRST}
for index in range(50): exec(compile("torch.dropTensor(torch.makeTensor(8))", "cell%d.py" % index, "exec"))`,
  );
  expect(ledger.stacks.frames.filter((frame) => /cell\d+\.py$/.test(frame))).toHaveLength(50);
});

test('a reserve segment is carved up, and a large block is not rounded', async () => {
  const { held } = await run(
    'linux',
    `settings.segment_bytes, settings.round_up_to_bytes = 32 * MIB, 16 * MIB; ${TORCH_FIRST}
${REUSE}torch.makeTensor(17 * MIB)  # carved
torch.makeTensor(19 * MIB)  # beyond the segment`,
  );
  expect(held).toEqual({ second: [4, 1.5], carved: [17, 0], 'beyond the segment': [19, 0], idle: [11, 0] });
});

test('a block that was missed stays in use when its segment is taken up', async () => {
  const { held } = await run(
    'linux',
    `settings.segment_bytes = 32 * MIB; torch = import_torch(); settings.before_pinning = Callback(start_cuda)
torch.makeTensor(4 * MIB)  # missed
torch.makeTensor(7 * MIB)  # seen`,
  );
  expect(held).toEqual({ 'missed, no cache': [4, 0], seen: [8, 1], idle: [20, 0] });
});

test('threads pass blocks around, and a forked child changes nothing', async () => {
  const { held, result } = await run(
    'linux',
    `${TORCH_FIRST}
import threading
shared = []
def work():
    start_cuda()
    for turn in range(3000):
        shared.append(torch.makeTensor(MIB >> turn % 3))  # passed around
        torch.dropTensor(shared.pop(0))
    shared.append(torch.makeTensor(3 * MIB))  # kept
threads = [threading.Thread(target=work) for _ in range(4)]
[thread.start() for thread in threads]; [thread.join() for thread in threads]
[torch.dropTensor(tensor) for tensor in shared]
kept = torch.makeTensor(3 * MIB)  # at the end
if not os.fork(): torch.dropTensor(kept); torch.makeTensor(MIB); torch.makeTensor(1 << 30); sys.exit()
assert os.wait()[1] == 0
torch.emptyCache()`,
  );
  expect([result.outcome, held]).toEqual(['passed', { 'at the end': [4, 1] }]);
});

test.each([1, 2])('random program %i is exact after its ledger was thinned', async (seed) => {
  const model = join(scratch(), 'model.json');
  const { held, ledger } = await run(
    'linux',
    `${TORCH_FIRST}
import json, random
random.seed(${seed})
sites = {
    "a": lambda size: torch.makeTensor(size),  # a
    "b": lambda size: torch.makeTensor(size),  # b
    "c": lambda size: torch.makeTensor(size),  # c
}
live, idle = [], []
for turn in range(40000):
    if turn % 9000 == 0: torch.emptyCache(); idle.clear()
    if random.randrange(200) < len(live):
        tensor, _, rounded, _ = live.pop(random.randrange(len(live)))
        torch.dropTensor(tensor); idle.append(rounded)
    else:
        site, size = random.choice("abc"), random.randrange(1, 1 << random.randrange(1, 18))
        rounded = 1 << (size - 1).bit_length()
        if rounded in idle: idle.remove(rounded)
        live.append((sites[site](size), site, rounded, rounded - size))
held = {site: [sum(block[field] for block in live if block[1] == site) / MIB for field in (2, 3)] for site in sites}
with open(${JSON.stringify(model)}, "w") as file: json.dump({**held, "idle": [sum(idle) / MIB, 0]}, file)
die()`,
  );
  expect(ledger.changeCount).toBeLessThan(40_000);
  expect(held).toEqual(JSON.parse(readFileSync(model, 'utf8')));
});
