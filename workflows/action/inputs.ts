import { getInput, getMultilineInput } from '@actions/core';
import { FLAGS, splitWords } from '../../harness/index.js';

/** Every flag is an input of the same name, so a new one needs only its entry in action.yml. Nothing is checked here. */
export function readCommandLine(): string[] {
  return [
    getInput('command') || 'run',
    ...Object.entries(FLAGS).flatMap(([name, { takes }]) => readFlag(name, takes)),
    ...splitWords('The input flags', getInput('flags')),
    '--',
    ...readLines('paths'),
    ...splitWords('The input args', getInput('args')),
  ];
}

function readFlag(name: string, takes: string): string[] {
  const value = getInput(name);
  const mayBeBare = takes === 'switch' || takes === 'optional';
  if (value === '' || (mayBeBare && /^false$/i.test(value))) return [];
  if (mayBeBare && /^true$/i.test(value)) return [takes === 'switch' ? `--${name}` : `--${name}=`];
  return (takes === 'list' ? readLines(name) : [value]).map((each) => `--${name}=${each}`);
}

function readLines(name: string): string[] {
  return getMultilineInput(name).filter((line) => line !== '');
}
