import { isDeepStrictEqual } from 'node:util';
import { runCases } from '../../commands/run.js';
import type { RunRecord } from '../../record/schema.js';
import { type Command, EXIT } from '../command.js';
import { presentRecord, progressOutput, withProgress } from '../present.js';
import { thenRepro } from './repro.js';

const FAULT = 'oom:cuMemPoolCreate:after=37:access=revoke';
const INTRODUCTION = `This runs the 48-case matrix on the simulator, so it needs no GPU. The simulated driver has a planted fault:
once access has been revoked, it refuses the 38th pool. pinprobe is not told. The same run by hand:
  pinprobe run --simulate ${FAULT}

`;

export const demoCommand: Command = {
  name: 'demo',
  summary: 'Find a planted driver fault on the simulator, and write the reports and a reproducer to pinprobe-demo',
  example: 'pinprobe demo',
  flags: ['out', 'probe', 'json'],
  async run({ flags }, terminal) {
    const output = progressOutput(flags, terminal);
    output.write(INTRODUCTION);
    const options = { out: flags.out ?? 'pinprobe-demo', probe: flags.probe, simulate: FAULT };
    const record = await withProgress(flags, terminal, (observer) => runCases(options, observer));
    const result = presentRecord(record, flags, terminal);
    if (!record.complete) return record.result === 'failed' ? { ...result, exitCode: EXIT.inconclusive } : result;
    const found = foundPlantedFault(record);
    output.write(`\nThe demo ${found ? 'found' : 'did not find'} its planted fault.\n`);
    if (!found) return { record, exitCode: EXIT.failed };
    output.write(`Now it shrinks the first failure, as \`pinprobe repro\` does.\n`);
    const ending = await thenRepro({ ...flags, repro: true }, terminal, { record, exitCode: EXIT.passed });
    const reproduced = ending.repro !== undefined && ending.repro.verified !== 'none';
    return reproduced || ending.exitCode === EXIT.cancelled ? ending : { ...ending, exitCode: EXIT.failed };
  },
};

function foundPlantedFault({ firstOom, conditions }: RunRecord): boolean {
  return firstOom?.api === 'cuMemPoolCreate' && isDeepStrictEqual(conditions, [{ access: 'revoke', pool: 'fresh' }]);
}
