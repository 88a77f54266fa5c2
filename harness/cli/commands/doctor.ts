import { doctor } from '../../commands/doctor.js';
import { formatCheckup } from '../checkup.js';
import { type Command, EXIT } from '../command.js';
import { present, runOptionsOf } from '../present.js';

export const doctorCommand: Command = {
  name: 'doctor',
  summary: 'Show what this machine supports, its limits, and what to fix',
  example: 'pinprobe doctor',
  flags: ['stall-timeout', 'config', 'driver', 'simulate', 'probe', 'json'],
  async run({ flags }, terminal) {
    const checkup = await doctor({ ...runOptionsOf(flags), signal: terminal.signal });
    present(checkup, formatCheckup, flags, terminal);
    return { exitCode: checkup.ready ? EXIT.passed : EXIT.inconclusive };
  },
};
