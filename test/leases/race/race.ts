/** One seeded interleaving of jobs, scale-in and faults on a small group. */
import { SPOT_WARNING, TRANSITIONS } from '../../../src/core/hook-settings';
import { Account, GROUP, type Instance } from '../../stand-in/account';
import { createLeaseTable, leaseItem } from '../../stand-in/dynamodb';
import { TABLE } from '../machine';
import * as holder from '../table-holder';
import { Handlers, HOOK } from './handlers';
import { Network, tolerate } from './network';
import { Timeline } from './timeline';

export interface Worker extends Instance {
  action?: { token: string; complete(): void };
  /** Jobs that are running. */
  jobs: Set<string>;
  /** Goes up each time that all its processes end. */
  boot: number;
  /** Milliseconds by which its clock is off. */
  skew: number;
  /** When a Spot warning came. */
  warnedAt?: number;
  /** What a stale read gives, and until when. */
  stale?: { state: string; until: number };
}

/** The wait state of each way to leave service, and where the instance rests afterwards if it survives. */
const DEPARTURES = [['Terminating:Wait'], ['Warmed:Pending:Wait', 'Warmed:Stopped'], ['ReplacingRootVolume:Wait', 'RootVolumeReplaced']];
/** Seconds. Far beyond any job, outage and lapse here, and far short of the hook's timeout, which would end any wait. */
const FOR_EVER = 3 * 3600;
/** Seconds after a warning in which the hook still goes by it. */
const SPOT_WARNING_LASTS = 300;

export class Race {
  public readonly time: Timeline;
  public readonly network: Network;
  public readonly workers: Worker[];
  public readonly violations: string[] = [];
  public readonly seen = new Set<string>();

  private readonly account = new Account();
  private readonly handlers = new Handlers(this);
  private count = 0;
  private underway = 0;

  constructor(seed: number) {
    const time = this.time = new Timeline(seed);
    const market = time.chance(0.2) ? 'spot' : 'on-demand';
    this.workers = [0, 1].map(() =>
      Object.assign(this.account.launch({ market }), { jobs: new Set<string>(), boot: 0, skew: time.chance(0.1) ? time.between(-290_000, 240_000) : 0 }));
    this.network = new Network(time, this.account, (id) => {
      const { stale, group, lifecycleState } = this.worker(id);
      return stale && time.seconds < stale.until ? stale.state : group && lifecycleState;
    });
  }

  public worker(id: string): Worker {
    return this.account.instances.get(id) as Worker;
  }

  public saw(what: string): void {
    this.seen.add(what);
  }

  public async run(): Promise<void> {
    const { time } = this;
    await createLeaseTable(this.account, TABLE);
    if (time.chance(0.3)) {
      const from = time.between(0, 200);
      this.network.outages.push({ from, to: from + time.pick([20, 90, 400, 700]), writesOnly: time.chance(0.3) });
    }
    for (const worker of this.workers) {
      if (time.chance(0.6)) this.begin(time.between(0, 40), () => this.job(worker));
      if (worker.market === 'spot' && time.chance(0.5)) this.begin(time.between(0, 60), () => this.falseSpotWarning(worker));
    }
    this.begin(time.between(10, 60), () => this.scaleIn());
    time.start(time.between(0, 60), () => this.sweep());
    await time.run(FOR_EVER);

    for (const { id, action, lifecycleState } of this.workers) {
      if (action) this.violations.push(`${id} waits for ever`);
      if (lifecycleState === 'InService' && (await leaseItem(this.account, TABLE, id))?.cordon) this.violations.push(`${id} is in service and cordoned for ever`);
    }
  }

  /** The sweeps go on for as long as any of these tasks does. */
  private begin(seconds: number, task: () => Promise<unknown>): void {
    this.underway++;
    this.time.start(seconds, () => task().finally(() => this.underway--));
  }

  private async sweep(): Promise<void> {
    const { time, network } = this;
    for (let spare = 0; spare < 8; spare = this.underway > 0 || network.outages.some(({ to }) => time.seconds < to) ? 0 : spare + 1) {
      time.start(0, () => Promise.all([this.handlers.dispatch({ source: 'aws.events', 'detail-type': 'Scheduled Event' }), this.handlers.keep({})]));
      await time.sleep(60);
    }
  }

  /** Delivers an event never, once or twice, and sometimes minutes late. */
  private emit(deliver: () => Promise<unknown>): void {
    const copies = this.time.pick([0, 1, 1, 1, 2]);
    if (copies !== 1) this.saw(copies ? 'event repeated' : 'event lost');
    for (let n = 0; n < copies; n++) this.begin(this.time.between(0, this.time.chance(0.2) ? 400 : 2), deliver);
  }

  /** What `scale-in-lease run` sends, in its order and at its pace. */
  private async job(worker: Worker): Promise<void> {
    const { time } = this;
    const [name, boot] = [`job-${this.count++}`, worker.boot];
    const send = (write: holder.Write) => this.network.call('UpdateItem', write(TABLE, worker.id, name, time.now + worker.skew));
    if (worker.state !== 'running') return;
    try {
      await send(holder.acquire);
    } catch (error: any) {
      tolerate(error);
      return this.saw(error.name === 'ConditionalCheckFailedException' ? 'job refused' : 'job found no table');
    }
    if (worker.boot !== boot) return;

    worker.jobs.add(name);
    const crashes = time.chance(0.1);
    time.start(time.between(0, time.pick([5, 60, 200, 1000])), () => worker.jobs.delete(name));
    for (let wait = holder.RENEW_AFTER, renewed = time.seconds; worker.jobs.has(name);) {
      await time.sleep(Math.min(wait, holder.RETRY_AFTER));
      if ((wait -= holder.RETRY_AFTER) > 0 || !worker.jobs.has(name)) continue;
      const ok = await send(holder.renew).catch(tolerate);
      if (ok && time.seconds - renewed > 300 && worker.action) this.saw('lease revived in a drain');
      [wait, renewed] = ok ? [holder.RENEW_AFTER, time.seconds] : [holder.RETRY_AFTER, renewed];
    }
    if (crashes) this.saw('holder crashed');
    else await send(holder.release).catch(tolerate);
  }

  /** Jobs try to start at the worst moments. */
  private tempt(worker: Worker, within: number): void {
    if (this.time.chance(0.6)) this.begin(this.time.between(0, within), () => this.job(worker));
  }

  private async falseSpotWarning(worker: Worker): Promise<void> {
    const event = { source: 'aws.ec2', 'detail-type': SPOT_WARNING, time: new Date(this.time.now).toISOString(), detail: { 'instance-id': worker.id } };
    this.saw('Spot warning came to nothing');
    worker.warnedAt = this.time.seconds;
    await this.handlers.dispatch(event);
    await this.time.sleep(this.time.between(SPOT_WARNING_LASTS, 500));
    this.tempt(worker, 5);
    this.begin(this.time.between(0, 20), () => this.scaleIn());
  }

  private async scaleIn(): Promise<void> {
    const { time } = this;
    const cause = time.pick(['SCALE_IN', 'SCALE_IN', 'INSTANCE_REFRESH']);
    for (let tries = 0; tries < 3; tries++, await time.sleep(11)) {
      const offered = this.workers.filter(({ lifecycleState }) => lifecycleState === 'InService');
      const answer = offered.length > 0 ? await this.handlers.askPolicy(offered, cause) : [];
      if (answer.length < offered.length) this.saw('policy kept an instance');
      const worker = answer.length > 0 && this.worker(time.pick(answer));
      if (worker && worker.lifecycleState === 'InService') return this.depart(worker);
    }
  }

  private async depart(worker: Worker): Promise<void> {
    const { time } = this;
    const [waitState, restState] = time.pick(DEPARTURES);
    const leftAt = time.seconds;
    const token = `token-${this.count++}`;
    const hook = { AutoScalingGroupName: GROUP, LifecycleHookName: HOOK, LifecycleTransition: TRANSITIONS.terminate.name };
    const detail = { ...hook, EC2InstanceId: worker.id, LifecycleActionToken: token };
    worker.stale = { state: worker.lifecycleState, until: time.seconds + time.pick([0, 30]) };
    worker.lifecycleState = waitState;
    this.emit(() => this.handlers.dispatch({ source: 'aws.autoscaling', 'detail-type': TRANSITIONS.terminate.detailType, detail }));
    this.tempt(worker, 1);
    this.tempt(worker, 6);
    await new Promise<void>((complete) => worker.action = { token, complete });

    Object.assign(worker, { action: undefined, lifecycleState: waitState.replace('Wait', 'Proceed') });
    this.tempt(worker, 20);
    await time.sleep(time.between(1, 40));
    // A hook believes a Spot warning, and so does not outwait it. That is a stated limit, and only for a drain that the warning overlaps.
    const cutShort = worker.warnedAt !== undefined && leftAt < worker.warnedAt + SPOT_WARNING_LASTS;
    for (const job of cutShort ? [] : worker.jobs) this.violations.push(`${job} was lost with ${worker.id} at ${time.seconds} s`);
    worker.jobs.clear();
    Object.assign(worker, { boot: worker.boot + 1, state: restState ? 'stopped' : 'terminated', lifecycleState: restState ?? 'Terminated', group: restState && GROUP });
    if (!restState) return;

    await time.sleep(time.between(5, 90));
    Object.assign(worker, { state: 'running', lifecycleState: 'InService' });
    const event = { time: new Date(time.now).toISOString(), detail: { EC2InstanceId: worker.id } };
    this.emit(() => this.handlers.keep(event));
    this.tempt(worker, 30);
    if (time.chance(0.5)) this.begin(time.between(0, 70), () => this.scaleIn());
  }
}

/** Runs `count` seeds from `first` up, and gives what went wrong and in how many interleavings each thing of note happened. */
export async function runRaces(count: number, first = 1) {
  const violations: string[] = [];
  const seen: Record<string, number> = {};
  for (let seed = first; seed < first + count; seed++) {
    const race = new Race(seed);
    await race.run();
    violations.push(...race.violations.map((violation) => `seed ${seed}: ${violation}`));
    for (const what of race.seen) seen[what] = (seen[what] ?? 0) + 1;
  }
  return { violations, seen };
}

/** A race in which one of these never happens proves less than it claims. */
export const SITUATIONS = [
  'policy kept an instance',
  'drain waited for a job',
  'job refused',
  'job found no table',
  'holder crashed',
  'lapse believed',
  'lease revived in a drain',
  'event lost',
  'event repeated',
  'cordon lifted',
  'Spot warning came to nothing',
].sort();
