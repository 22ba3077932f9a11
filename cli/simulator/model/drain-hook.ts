import { advance } from '../../../lambda/hooks/advance';
import type { Ports } from '../../../lambda/hooks/ports';
import { newRun, type Run } from '../../../lambda/hooks/run';
import { heartbeatTimeout, MAX_TIMEOUT, type HookPlan } from '../../../src/core/hook-settings';
import { SECOND } from '../time';
import type { Clock } from './clock';
import { stepsOn } from './drain-steps';
import type { Instance } from './instance';
import type { DrainSettings } from './scenario';
import type { Signals } from './signals';
import type { Workload } from './workload';

const HEARTBEATS_ALLOWED = 100;

/** A terminate hook: Auto Scaling's side of each lifecycle action, and the real engine at work on it. */
export class DrainHook {
  public timedOut = 0;
  private longestEnded = 0;
  /** When each open action began, oldest first. */
  private readonly open = new Map<Instance, number>();
  private readonly plan: HookPlan;

  /** `release` is called once for each instance, when its action ends. */
  constructor(
    private readonly clock: Clock,
    private readonly settings: DrainSettings,
    private readonly signals: Signals,
    private readonly workload: Workload,
    private readonly release: (instance: Instance) => void,
  ) {
    // Either result lets the instance go.
    this.plan = { steps: settings.steps, timeout: settings.timeout, onFailure: 'CONTINUE' };
  }

  /** One that has not ended counts with its length so far. */
  public get longest(): number {
    const [oldest = this.clock.now] = this.open.values();
    return Math.max(this.longestEnded, this.clock.now - oldest);
  }

  /** The engine hears of the action after `latency`. Until its first step, the instance goes on taking jobs. */
  public begin(instance: Instance, latency: number): void {
    const { clock } = this;
    const startedAt = clock.now;
    const patience = heartbeatTimeout(this.plan.timeout) * SECOND;
    const lastMoment = startedAt + Math.min(MAX_TIMEOUT * SECOND, HEARTBEATS_ALLOWED * patience);
    let expiresAt = startedAt + patience;
    const expire = () => {
      if (this.open.has(instance) && clock.now < expiresAt) clock.at(expiresAt, expire);
      else if (this.end(instance)) this.timedOut++;
    };
    this.open.set(instance, startedAt);
    clock.at(expiresAt, expire);

    const ports: Ports = {
      now: () => clock.now,
      heartbeat: async () => {
        expiresAt = Math.min(lastMoment, clock.now + patience);
        return this.open.has(instance);
      },
      complete: async () => this.end(instance),
      lifecycleState: async () => (instance.state === 'Terminated' ? undefined : instance.state),
      instance: async () => ({ state: 'running' }),
      runStep: stepsOn(instance, this.settings, this.signals, this.workload),
      note: () => {},
      record: ({ timedOut, completed }) => void (this.timedOut += Number(timedOut && completed)),
    };
    const turn = (before: Run) => async () => {
      const run = await advance(before, this.plan, ports);
      if (!run.done) clock.after(run.waitSeconds * SECOND, turn(run));
    };
    const action = {
      groupName: 'simulated',
      hookName: 'drain',
      instanceId: instance.id,
      transition: 'terminate',
    } as const;
    clock.after(latency, turn(newRun({ action, startedAt, token: instance.id })));
  }

  private end(instance: Instance): boolean {
    const startedAt = this.open.get(instance);
    if (startedAt === undefined) return false;
    this.open.delete(instance);
    this.longestEnded = Math.max(this.longestEnded, this.clock.now - startedAt);
    this.release(instance);
    return true;
  }
}
