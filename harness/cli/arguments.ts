import { Parser } from 'yargs/helpers';
import { UserError } from '../errors.js';
import { cite } from '../text/printable.js';
import type { Command, Invocation } from './command.js';
import { applyConfig } from './config.js';
import { FLAGS, type Flag, type FlagName } from './flags.js';

/** Values stay text here. Whoever uses one checks it, so the library and the action get the same errors. */
export function parseArguments(command: Command, words: readonly string[]): Invocation {
  const named = (...kinds: Flag['takes'][]): FlagName[] =>
    command.flags.filter((name) => kinds.includes(FLAGS[name].takes));
  refuseUnknownFlags(command, words);
  const {
    _: given,
    '--': after = [],
    ...parsed
  } = Parser([...words], {
    string: named('value', 'optional', 'list'),
    array: named('list'),
    boolean: named('switch'),
    configuration: {
      'boolean-negation': false,
      'camel-case-expansion': false,
      'dot-notation': false,
      // A list runs on over the words that follow, as PowerShell passes `a,b`, unless those could be operands.
      'greedy-arrays': !command.operands,
      'parse-numbers': false,
      'parse-positional-numbers': false,
      'populate--': true,
    },
  });

  const flags = Object.fromEntries(
    command.flags.flatMap((name) => {
      const { takes, value: expected }: Flag = FLAGS[name];
      if (parsed[name] === undefined) return [];
      const value = takes === 'list' ? parsed[name] : [parsed[name]].flat().at(-1);
      if ((takes === 'value' || takes === 'list') && value.length === 0)
        throw new UserError(`--${name} needs a value: --${name} ${expected}`);
      return [[name, value]];
    }),
  );
  const [operands, passed] = [given.map(String), after.map(String)];
  if (!command.passes) operands.push(...passed.splice(0));
  checkOperands(command, operands);
  return { flags: applyConfig(flags, command), operands, passed };
}

function refuseUnknownFlags({ name, flags, passes }: Command, words: readonly string[]): void {
  const end = words.includes('--') ? words.indexOf('--') : words.length;
  for (const word of words.slice(0, end).filter((each) => /^-(?:-|[a-z])/i.test(each))) {
    const flag = word.split('=')[0] ?? '';
    const known = flags.find((each) => `--${each}` === flag);
    if (!known) {
      const choices = flags.map((each) => `--${each}`).join(', ');
      throw new UserError(`Unknown flag ${cite(flag)} for ${name}.${adviseOnPassing(passes)} Choose from: ${choices}.`);
    }
    // The parser would read any other value, such as 1 or yes, as false.
    if (FLAGS[known].takes === 'switch' && !/^[^=]*(?:=true|=false)?$/.test(word))
      throw new UserError(`${flag} takes no value, got ${cite(word.slice(flag.length + 1))}.`);
  }
}

function checkOperands({ name, operands, passes, example }: Command, given: string[]): void {
  const { usage = '', least = 0, most = 0 } = operands ?? {};
  if (given.length < least) throw new UserError(`${name} needs ${usage.replace(/\.*$/, '.')} For example: ${example}`);
  if (given.length <= most) return;
  throw new UserError(
    `${name} did not expect ${cite(given[most] ?? '')}.${adviseOnPassing(passes)} For example: ${example}`,
  );
}

function adviseOnPassing(passes: string | undefined): string {
  return passes ? ` Put ${passes} after --.` : '';
}
