import { Token } from 'aws-cdk-lib';
import type { Text } from '../../core/step-settings';
import type { BundledFunction } from '../../private/bundled-function';
import { fail } from '../../private/errors';
import type { StepHost } from '../../private/step-host';

const variablesUsed = new WeakMap<BundledFunction, number>();

/** @internal */
export function bindText({ handler }: StepHost, value: string): Text {
  if (!Token.isUnresolved(value)) return value;
  const count = (variablesUsed.get(handler) ?? 0) + 1;
  variablesUsed.set(handler, count);
  const variable = `SCALE_IN_TEXT_${count}`;
  handler.fn.addEnvironment(variable, value);
  return { $variable: variable };
}

/** @internal */
export function bindTexts(host: StepHost, name: string, values: string[]): Text[] {
  if (Token.isUnresolved(values) && Array.isArray(values)) {
    fail(host.scope, `${name} is a list whose length is known only at deployment. Give its entries one by one, with Fn.select.`);
  }
  if (!Array.isArray(values) || values.length === 0 || values.some((value) => typeof value !== 'string')) {
    fail(host.scope, `${name} is ${JSON.stringify(values)}, but must be a list of one or more strings.`);
  }
  return values.map((value) => bindText(host, value));
}
