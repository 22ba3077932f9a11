import type { Function as LambdaFunction, IFunction } from 'aws-cdk-lib/aws-lambda';
import { INVOKE_TIMEOUT_SECONDS, type InvokeStepSettings } from '../../core/step-settings';
import { warn } from '../../private/errors';
import type { StepHost } from '../../private/step-host';
import { allowInvoke } from '../../signals/function';

/** @internal */
export function bindInvoke(host: StepHost, fn: IFunction): InvokeStepSettings {
  const arn = allowInvoke(host, 'HookStep.invoke', fn);
  const { timeout } = fn as Partial<LambdaFunction>;
  if (timeout && !timeout.isUnresolved() && timeout.toSeconds() > INVOKE_TIMEOUT_SECONDS) {
    warn(host.scope, 'slowFunction', `${fn.node.path} may run for ${timeout.toHumanString()}, but HookStep.invoke calls it again after ${INVOKE_TIMEOUT_SECONDS} seconds with no reply. `
    + 'Shorten its timeout, and have it answer { "status": "waiting" } in place of waiting itself.');
  }
  return { kind: 'invoke', arn };
}
