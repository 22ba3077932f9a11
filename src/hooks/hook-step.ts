import type { StepSettings } from '../core/step-settings';
import type { StepHost } from '../private/step-host';
import type { Signal } from '../signals/signal';

/**
 * One thing that a lifecycle hook does or waits for. A hook runs its steps in order.
 *
 * A step does nothing until a hook uses it. The hook's function and the instances are then granted what it needs.
 */
export class HookStep {
  /** Waits until the signal is at or under `atMost`. */
  public static awaitSignal(signal: Signal, atMost: number): HookStep {
    return new HookStep((host) => ({ kind: 'awaitSignal', signal: signal._bind(host), atMost }));
  }

  /**
   * For steps that only our own constructs add.
   *
   * @internal
   */
  public static _of(bind: (host: StepHost) => StepSettings): HookStep {
    return new HookStep(bind);
  }

  /**
   * Checks the step, grants what it needs, and returns plain settings.
   *
   * @internal
   */
  public readonly _bind: (host: StepHost) => StepSettings;

  private constructor(bind: (host: StepHost) => StepSettings) {
    this._bind = bind;
  }
}
