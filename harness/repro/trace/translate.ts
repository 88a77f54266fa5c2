// A traced program's calls as plan steps. probe-cpp/tracer/calls.cpp says what each record holds.
import type { JournalRecord } from '../../journal/record.js';
import type { Instruction } from '../../plan/plan.js';
import { type Parameter, type Signature, spellLiteral } from '../../plan/signature.js';
import { findPlanStep } from '../../plan/steps.js';

export type Translation = {
  /** Each handle has a name of its own, `KIND#N`. */
  steps: Instruction[];
  /** How many calls of each name no plan can make. */
  dropped: Map<string, number>;
  hasFailingCall: boolean;
  /** The GPUs whose context the program took, in order. */
  contexts: number[];
};

/** The plan takes one context at its start, and keeps it. Which one a thread had current is not in a trace. */
const IN_PROLOGUE = /^cu(Init|DevicePrimaryCtxRetain)$/;
const NEVER_REPLAYED = /^cu(DevicePrimaryCtxRelease|Ctx(Push|Pop|Get|Set)\w+|Device(Get|GetCount|GetAttribute))$/;

/** `calls` end with the one that failed. */
export function translateCalls(calls: readonly JournalRecord[]): Translation {
  const translator = new Translator();
  const dropped = new Map<string, number>();
  let hasFailingCall = false;
  for (const [index, call] of calls.entries()) {
    const isLast = index === calls.length - 1;
    if (!isLast && (call.status !== 0 || NEVER_REPLAYED.test(call.api))) continue;
    const done = translator.add(call);
    if (isLast) hasFailingCall = done;
    if (!done) dropped.set(call.api, (dropped.get(call.api) ?? 0) + 1);
  }
  const contexts = [...translator.contexts];
  const [own = 0] = contexts;
  const devices = [...new Set([own, ...contexts, ...translator.devices])];
  const prologue: Instruction[] = [
    { step: 'cuInit', args: {} },
    ...devices.map((ordinal) => ({ step: 'cuDeviceGet', result: `gpu${ordinal}`, args: { ordinal: [`${ordinal}`] } })),
    { step: 'cuDevicePrimaryCtxRetain', result: 'context', args: { device: [`gpu${own}`] } },
    ...contexts.slice(1).map((ordinal) => ({ step: 'cuDevicePrimaryCtxRetain', args: { device: [`gpu${ordinal}`] } })),
    { step: 'cuCtxPushCurrent', args: { context: ['context'] } },
  ];
  return { steps: [...prologue, ...translator.steps], dropped, hasFailingCall, contexts };
}

class Translator {
  readonly steps: Instruction[] = [];
  readonly contexts = new Set<number>();
  readonly devices = new Set<number>();
  /** Names, by kind and address. */
  private readonly handles = new Map<string, string>();
  private named = 0;

  /** Whether a plan can make this call. */
  add(call: JournalRecord): boolean {
    const { api, arguments: given } = call;
    const [address = 0n] = given;
    if (api === 'cuDevicePrimaryCtxRetain') this.contexts.add(Number(BigInt.asUintN(16, address)));
    if (IN_PROLOGUE.test(api)) return true;
    // The driver lets cuMemFree take a pool's allocation too.
    if (api === 'cuMemFree' && this.handles.has(`pooled ${address}`))
      return this.addStep('cuMemFreeAsync', [address, 1n]);
    if (api === 'cuMemHostRegister') {
      // A plan has no memory of the program's, so it registers pages of its own.
      if (!this.handles.has(`pages ${address}`)) this.addStep('allocatePages', given.slice(2, 3), address);
    }
    const added = this.addStep(api, given, call.outputs[0]);
    if (added && api === 'cuMemHostUnregister' && call.status === 0) this.addStep('freePages', [address]);
    return added;
  }

  private addStep(name: string, given: readonly bigint[], made?: bigint): boolean {
    const signature = findPlanStep(name);
    if (signature?.name !== name || signature.parameters.length !== given.length) return false;
    const operands = signature.parameters.map((parameter, index) => this.spell(parameter, given[index] ?? 0n));
    if (operands.includes(undefined)) return false;
    const args: Instruction['args'] = {};
    for (const [index, parameter] of signature.parameters.entries()) {
      const operand = operands[index] ?? '';
      if (operand !== parameter.fallback || parameter.name === 'maxSize') args[parameter.name] = [operand];
      if (parameter.releases) this.handles.delete(`${parameter.kinds[0]} ${given[index]}`);
    }
    this.steps.push({ step: name, args, ...(made !== undefined && this.name(signature, made)) });
    return true;
  }

  private spell(parameter: Parameter, value: bigint): string | undefined {
    const { name, kinds } = parameter;
    if (name === 'device') {
      const ordinal = Number(BigInt.asUintN(16, value));
      this.devices.add(ordinal);
      return `gpu${ordinal}`;
    }
    if (name === 'id') return String(Math.max(0, Number(BigInt.asIntN(32, value))));
    const handle = kinds.flatMap((kind) => this.handles.get(`${kind} ${value}`) ?? [])[0];
    // A stream from before the history, or from a call that is not traced.
    return handle ?? spellLiteral(parameter, value) ?? (name === 'stream' ? parameter.fallback : undefined);
  }

  private name({ result: kind }: Signature, address: bigint): { result?: string } {
    if (kind === undefined || kind === 'value') return {};
    const name = `${kind}#${++this.named}`;
    this.handles.set(`${kind} ${address}`, name);
    return { result: name };
  }
}
