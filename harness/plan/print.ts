import { type Instruction, type Plan, signatureOf } from './plan.js';

export function printPlan({ setup, cycles, cycle, teardown }: Plan): string {
  const block = cycles === 0 ? [] : [`repeat ${cycles}`, ...cycle.map((each) => `  ${printInstruction(each)}`), 'end'];
  return `${[...setup.map(printInstruction), ...block, ...teardown.map(printInstruction)].join('\n')}\n`;
}

export function printInstruction(instruction: Instruction): string {
  const { when, result, step, args } = instruction;
  const given = signatureOf(instruction).parameters.flatMap(({ name }) =>
    args[name] ? [`${name}=${args[name].join(',')}`] : [],
  );
  return [when, result && `${result} =`, step, ...given].filter(Boolean).join(' ');
}
