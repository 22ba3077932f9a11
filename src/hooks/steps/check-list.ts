import { Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { fail } from '../../private/errors';

/** @internal */
export function checkList(scope: Construct, name: string, values: string[]): void {
  if (Array.isArray(values) && Token.isUnresolved(values)) {
    fail(scope, `${name} is a list whose length is known only at deployment. Give its entries one by one, with Fn.select.`);
  }
  if (!Array.isArray(values) || values.length === 0 || values.some((value) => typeof value !== 'string')) {
    fail(scope, `${name} is ${JSON.stringify(values)}, but must be a list of one or more strings.`);
  }
}
