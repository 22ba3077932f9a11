import { applyEvent, trackTarget } from './changes';
import { Chooser } from './chooser';
import { Clock } from './clock';
import { DrainHook } from './drain-hook';
import { Fleet } from './fleet';
import { Group, RETRY_INTERVAL } from './group';
import type { Instance } from './instance';
import { LeaseAgent } from './lease-agent';
import { PolicyFunction } from './policy-function';
import type { Contender, Scenario } from './scenario';
import { Signals } from './signals';
import { Workload } from './workload';

export interface SimulationOptions {
  /** False makes every call that Auto Scaling would, which is slower and changes no result. */
  readonly skipRepeats?: boolean;
  /** Hears of each instance that Auto Scaling chooses. */
  readonly onLeave?: (instance: Instance, cause: string, now: number) => void;
}

/** One contender's world: the parts of the model, joined. Run it with `clock.runUntil`. */
export class Simulation {
  public readonly clock: Clock;
  public readonly fleet: Fleet;
  public readonly workload: Workload;
  public readonly group: Group;
  public readonly policyFunction?: PolicyFunction;
  public readonly drainHook?: DrainHook;
  /** By cause. A rebalance terminates by way of a scale-in. */
  public readonly terminations: Record<string, number> = { SCALE_IN: 0, INSTANCE_REFRESH: 0, MAX_INSTANCE_LIFETIME: 0 };

  constructor(scenario: Scenario, contender: Contender, { skipRepeats = true, onLeave }: SimulationOptions = {}) {
    const { terminationDelay, metricDelay } = scenario.group;
    const clock = this.clock = new Clock(scenario.start);
    const fleet = this.fleet = new Fleet(clock, scenario.group, scenario.seed);
    const signals = new Signals(clock, contender, metricDelay);
    this.policyFunction = contender.rules && new PolicyFunction(clock, fleet, signals, contender.rules);
    const chooser = new Chooser(clock, fleet, contender.terminationPolicies, this.policyFunction, skipRepeats);
    const workload = this.workload = new Workload(clock, scenario, (instance) => {
      signals.record(instance, workload.cpuOf(instance));
      instance.agent!.noteChange();
      chooser.touch(instance);
      if (contender.protectWhileBusy) fleet.setProtection(instance, instance.pinned || instance.runs.size > 0);
    });

    const shutDown = (instance: Instance) => {
      fleet.setState(instance, 'Terminating');
      clock.after(terminationDelay, () => {
        fleet.setState(instance, 'Terminated');
        workload.kill(instance);
      });
    };
    const drainHook = contender.drain && new DrainHook(clock, contender.drain, signals, workload, shutDown);
    this.drainHook = drainHook;
    const group = this.group = new Group(clock, scenario.group, fleet, chooser, {
      enterService: (instance) => {
        fleet.setState(instance, 'InService');
        instance.agent = new LeaseAgent(clock, instance, workload);
        workload.open(instance);
      },
      leave: (instance, cause) => {
        this.terminations[cause]++;
        onLeave?.(instance, cause, clock.now);
        // Such a worker asks for protection as it takes a job, and an instance that is leaving cannot have it.
        if (contender.protectWhileBusy) workload.refuseJobs(instance);
        if (!drainHook) return shutDown(instance);
        fleet.setState(instance, 'Terminating:Wait');
        drainHook.begin(instance, terminationDelay);
      },
    });

    for (const event of scenario.events) clock.after(event.at, () => applyEvent(event, fleet, group));
    trackTarget(clock, scenario, group, workload);
    clock.every(RETRY_INTERVAL, () => group.reconcile());
  }
}
