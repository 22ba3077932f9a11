import { Annotations, Token } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';

/** Stops synthesis. `problem` gives the value, what is allowed and the fix. */
export function fail(scope: IConstruct, problem: string): never {
  throw new Error(`${scope.node.path}: ${problem}`);
}

/** For what works but defeats the purpose. Users acknowledge it as `cdk-scale-in:ID`. */
export function warn(scope: IConstruct, id: string, message: string): void {
  Annotations.of(scope).addWarningV2(`cdk-scale-in:${id}`, message);
}

/**
 * Runs `check` once the construct tree is complete, so that it sees later changes and overrides.
 * It may `warn`, and returns errors.
 */
export function atSynth(scope: IConstruct, check: () => string[]): void {
  scope.node.addValidation({ validate: check });
}

/** A deploy-time value passes, since it cannot be checked here. */
export function checkNumber(scope: IConstruct, name: string, value: number | undefined): void {
  if (value !== undefined && !Token.isUnresolved(value) && !Number.isFinite(value)) {
    fail(scope, `${name} is ${value}, but must be a finite number.`);
  }
}

/** A deploy-time value passes, since it cannot be checked here. */
export function checkInteger(
  scope: IConstruct,
  name: string,
  value: number | undefined,
  min: number,
  max = Infinity,
): void {
  if (value === undefined || Token.isUnresolved(value)) return;
  if (!(Number.isInteger(value) && value >= min && value <= max)) {
    const range = max === Infinity ? `of at least ${min}` : `from ${min} to ${max}`;
    fail(scope, `${name} is ${value}, but must be a whole number ${range}.`);
  }
}

/** A deploy-time value passes, since it cannot be checked here. */
export function checkText(scope: IConstruct, name: string, value: string, maxLength: number): void {
  const isText = typeof value === 'string';
  if (isText && Token.isUnresolved(value)) return;
  if (!isText || value.trim() === '' || value.length > maxLength) {
    fail(scope, `${name} is ${JSON.stringify(value)}, but must be text of 1 to ${maxLength} characters.`);
  }
}
