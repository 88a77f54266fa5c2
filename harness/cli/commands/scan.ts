import pTimeout from 'p-timeout';
import { formatScan } from '../../../reports/scan.js';
import { scanFiles } from '../../scan/scan.js';
import { type Command, EXIT } from '../command.js';
import { present } from '../present.js';

export const scanCommand: Command = {
  name: 'scan',
  operands: { usage: 'FILE...', least: 1, most: Number.POSITIVE_INFINITY },
  summary: 'Find the first OOM in existing logs or JUnit files',
  example: 'pinprobe scan job.log "results/*.xml"',
  flags: ['json'],
  async run({ flags, operands }, terminal) {
    const result = await pTimeout(scanFiles(operands), {
      milliseconds: Number.POSITIVE_INFINITY,
      signal: terminal.signal,
    });
    present(result, formatScan, flags, terminal);
    return { exitCode: result.firstOom ? EXIT.failed : EXIT.passed, scan: result };
  },
};
