/** One seeded interleaving of jobs, drains and faults on one instance. The hook and the keeper are the real ones. */
import type { HookPlan } from '../../../src/core/hook-settings';
import { lifecycleEvent } from '../../hooks/events';
import { MemoryFleet } from '../../hooks/memory';
import { GROUP, type Account } from '../../stand-in/account';
import { autoScaling } from '../../stand-in/auto-scaling';
import { createLeaseTable, dynamoDb, KEY_PREFIX, leaseItem } from '../../stand-in/dynamodb';
import type { Route } from '../../stand-in/lifecycle';
import { lostConnection } from '../../stand-in/server';
import { TABLE } from '../machine';
import type { ClientStep } from './client-steps';
import { Dice } from './dice';
import { Table } from './table';
import { Worker } from './worker';

const LEASES = { table: TABLE, keyPrefix: KEY_PREFIX };
const PLAN = { steps: [{ kind: 'awaitLeases', ...LEASES }], timeout: 48 * 3600, onFailure: 'CONTINUE' } as HookPlan;
const START = Date.UTC(2027, 0, 1);

/** Each way to leave service, what metadata then says, and where the instance rests afterwards if it survives. */
const DEPARTURES: Array<{ route: Route; targetState: string; restState?: string }> = [
  { route: {}, targetState: 'Terminated' },
  { route: { destination: 'WarmPool' }, targetState: 'Warmed:Stopped', restState: 'Warmed:Stopped' },
  { route: { replacesRootVolume: true }, targetState: 'InService', restState: 'RootVolumeReplaced' },
];

/** Seconds. Far beyond any job, outage and lapse here, and far short of the hook's timeout, which ends any wait. */
const FOR_EVER = 3 * 3600;

/**
 * Auto Scaling's answers can be stale: for a while, an instance that has begun to leave still seems to be in service.
 */
const seemsInServiceUntil = new WeakMap<Account, number>();
const { DescribeAutoScalingInstances: describeTruly } = autoScaling.operations;
autoScaling.operations.DescribeAutoScalingInstances = (input, aws) => {
  const reply: any = describeTruly(input, aws);
  const isStale = aws.now() < (seemsInServiceUntil.get(aws.account) ?? 0);
  for (const member of isStale ? reply.AutoScalingInstances : []) member.LifecycleState = 'InService';
  return reply;
};

export class Race {
  public readonly dice: Dice;
  public readonly fleet = new MemoryFleet([dynamoDb], START);
  public readonly table = new Table(this);
  public readonly violations: string[] = [];
  public readonly seen = new Set<string>();

  private worker!: Worker;
  private names = 0;
  private underway = 0;
  private isOver = false;

  constructor(seed: number, public readonly clientSteps: readonly ClientStep[]) {
    this.dice = new Dice(seed);
  }

  public saw(what: string): void {
    this.seen.add(what);
  }

  public violate(what: string): void {
    this.violations.push(`${what} at ${this.fleet.seconds} s`);
  }

  public newName(kind: string): string {
    return `${kind}-${this.names++}`;
  }

  /** Starts a task later. The race goes on for as long as any such task does. */
  public begin(seconds: number, task: () => unknown): void {
    this.underway++;
    this.fleet.start(seconds, async () => {
      await task();
      this.underway--;
    });
  }

  public async run(): Promise<void> {
    const { dice, fleet } = this;
    await createLeaseTable(fleet.aws.account, TABLE);
    fleet.aws.account.group().fields.WarmPoolConfiguration = { InstanceReusePolicy: { ReuseOnScaleIn: true } };
    fleet.addHook('terminate', PLAN, { leases: LEASES });
    this.makeFaults();

    const instance = fleet.aws.account.launch({ market: dice.chance(0.15) ? 'spot' : 'on-demand' });
    const worker = this.worker = new Worker(this, instance, dice.chance(0.85));
    worker.tempt(20);
    if (instance.market === 'spot') this.begin(dice.between(0, 40), () => this.warnFalselyOfSpot());
    this.begin(dice.between(5, instance.market === 'spot' ? 450 : 40), () => this.depart());
    fleet.start(60, () => this.watchForTheEnd());

    await fleet.run(FOR_EVER, () => this.isOver);
    if (!this.isOver) this.violate(`${worker.id} ${await this.whatIsLeft()} for ever`);
    for (const { message, steps } of fleet.logs) {
      if (message?.startsWith('cordon lifted')) this.saw('cordon lifted');
      if (/\bleased: .*job/.test(message)) this.saw('drain waited for a job');
      if (steps?.[0]?.detail?.startsWith('lapsed:')) this.saw('lapse believed');
    }
  }

  private makeFaults(): void {
    const { dice, fleet, table } = this;
    if (dice.chance(0.25)) {
      const from = dice.between(0, 90);
      const to = from + dice.pick([20, 90, 90, 400, 700]);
      table.outages.push({ from, to, writesOnly: dice.chance(0.3) });
      this.begin(
        from + 320,
        () => fleet.seconds < to && this.worker.running.size > 0 && this.saw('job outlasted its lease'),
      );
    }
    fleet.aws.fault = ({ service, operation }) =>
      service === 'dynamodb' && table.isDown(operation) ? 'throttle' : undefined;
    fleet.travel = async () => {
      if (dice.chance(0.3)) await fleet.sleep(table.latency());
      if (dice.chance(0.01)) throw lostConnection();
    };
  }

  /** What has yet to come right, once all else is over. */
  private async whatIsLeft(): Promise<string | undefined> {
    const { fleet, worker } = this;
    if (worker.instance.lifecycleState === 'Terminated') return undefined;
    if (worker.instance.lifecycleState !== 'InService') return 'waits';
    if ((await fleet.hold(leaseItem(fleet.aws.account, TABLE, worker.id)))?.cordon) return 'is cordoned';
    if (worker.hasAgent && !(worker.gate?.state === 'open' && worker.gate.until > worker.clock)) return 'refuses jobs';
    return worker.isStopped ? 'has its worker stopped' : undefined;
  }

  private async watchForTheEnd(): Promise<void> {
    while (this.underway > 0 || await this.whatIsLeft()) await this.fleet.sleep(15);
    this.isOver = true;
  }

  /** Delivers an event never, once or twice, and sometimes minutes late. */
  private emit(event: object): void {
    const { dice } = this;
    const copies = dice.pick([0, 1, 1, 1, 2]);
    if (copies !== 1) this.saw(copies ? 'event repeated' : 'event lost');
    for (let n = 0; n < copies; n++)
      this.begin(dice.between(0, dice.chance(0.1) ? 300 : 2), () => this.fleet.send(event));
  }

  /** The host has trouble at some point in the next seconds. */
  private upset(within: number): void {
    const { dice, worker } = this;
    while (dice.chance(0.35)) this.begin(dice.between(0, within), () => worker.restartAgent());
    if (dice.chance(0.15)) this.begin(dice.between(0, within), () => worker.reboot());
  }

  private async warnFalselyOfSpot(): Promise<void> {
    const { fleet, worker } = this;
    this.saw('Spot warning came to nothing');
    worker.metadata.spotNotice = true;
    worker.tempt(10);
    this.upset(30);
    await fleet.warnOfSpot(worker.instance);
    await fleet.sleep(180);
    worker.metadata.spotNotice = false;
  }

  private async depart(): Promise<void> {
    const { dice, fleet, worker, worker: { instance } } = this;
    const { route, targetState, restState } = dice.pick(DEPARTURES);
    if (this.seen.has('returned')) this.saw('cordon renewed');
    if (dice.chance(0.5)) seemsInServiceUntil.set(fleet.aws.account, fleet.now + 30_000);
    worker.metadata.targetState = targetState;
    for (const within of [1, 8, 12]) worker.tempt(within);
    this.upset(dice.pick([12, 60]));
    // A host that hangs loses its jobs whatever we do, and must not hold its drain.
    if (!restState && dice.chance(0.1)) this.begin(dice.between(0, 10), () => worker.powerOff());
    await new Promise<void>((onRelease) =>
      this.emit(lifecycleEvent(fleet.drain(instance, { ...route, lost: true, onRelease }))));

    instance.lifecycleState = instance.lifecycleState.replace('Wait', 'Proceed');
    worker.tempt(10);
    await fleet.sleep(dice.between(1, 30));
    for (const { name } of worker.running) this.violate(`${name} was lost with ${worker.id}`);
    worker.powerOff();
    if (!restState)
      return void Object.assign(instance, { state: 'terminated', lifecycleState: 'Terminated', group: undefined });

    Object.assign(instance, { state: 'stopped', lifecycleState: restState });
    await fleet.sleep(dice.between(5, 60));
    this.comeBack();
  }

  private comeBack(): void {
    const { dice, fleet, worker } = this;
    this.saw('returned');
    Object.assign(worker.instance, { state: 'running', lifecycleState: 'InService' });
    worker.metadata.targetState = 'InService';
    worker.powerOn();
    this.emit({
      source: 'aws.autoscaling',
      'detail-type': 'EC2 Instance Launch Successful',
      time: new Date(fleet.now).toISOString(),
      detail: { AutoScalingGroupName: GROUP, EC2InstanceId: worker.id, Origin: 'WarmPool' },
    });
    worker.tempt(30);
    this.upset(30);
    if (dice.chance(0.4)) this.begin(dice.between(0, 70), () => this.depart());
  }
}

/** Runs `count` seeds from `first` up. Gives what went wrong, and in how many of them each thing of note happened. */
export async function runRaces(count: number, clientSteps: readonly ClientStep[], first = 1) {
  const violations: string[] = [];
  const seen: Record<string, number> = {};
  for (let seed = first; seed < first + count; seed++) {
    const race = new Race(seed, clientSteps);
    await race.run();
    violations.push(...race.violations.map((violation) => `seed ${seed}: ${violation}`));
    for (const what of race.seen) seen[what] = (seen[what] ?? 0) + 1;
  }
  return { violations, seen };
}

/** A race in which one of these never happens proves less than it claims. */
export const SITUATIONS = [
  'drain waited for a job',
  'job admitted while draining',
  'job refused',
  'job refused after making its lease',
  'job found no gate',
  'job outlasted its lease',
  'older client ran a job',
  'agent restarted',
  'agent restarted during a command',
  'rebooted',
  'lease outlasted a reboot',
  'stopCommand ran',
  'resumeCommand ran',
  'lapse believed',
  'write arrived late',
  'event lost',
  'event repeated',
  'returned',
  'cordon lifted',
  'cordon renewed',
  'Spot warning came to nothing',
].sort();
