import type { AwaitHttpStepSettings } from '../../core/step-settings';
import type { StepHost } from '../../private/step-host';
import { checkPortAndPath } from '../../signals/http';
import { allowShellScript } from './systems-manager';

/** Where an instance tells that it is ready, or has finished. */
export interface AwaitHttpProps {
  /** The port on `127.0.0.1`. The request is a plain HTTP `GET`, and a redirect is not followed. */
  readonly port: number;

  /**
   * The path, from its leading `/`, with a query if you need one.
   *
   * @default "/"
   */
  readonly path?: string;
}

/** @internal */
export function bindAwaitHttp(host: StepHost, { port, path = '/' }: AwaitHttpProps): AwaitHttpStepSettings {
  checkPortAndPath(host.scope, 'HookStep.awaitHttp', port, path);
  allowShellScript(host, 'HookStep.awaitHttp');
  return { kind: 'awaitHttp', port, path };
}
