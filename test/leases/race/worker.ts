/** An instance in the race: its jobs, and the agent or the older client that holds their leases. */
import { AGENT_SECONDS, LEASE_SECONDS } from '../../../src/core/lease-item';
import type { Instance } from '../../stand-in/account';
import { TABLE } from '../machine';
import * as holder from '../table-holder';
import { Agent, type Command, type Host } from './agent';
import type { Race } from './race';
import { ignoreAwsError } from './table';

interface Job {
  readonly name: string;
  /** Its lease is one of `--ttl`, and its work goes on after a reboot. */
  readonly outlastsReboot: boolean;
}

export class Worker implements Host {
  public readonly id: string;
  public readonly metadata = { targetState: 'InService', spotNotice: false };
  public gate: Host['gate'];
  public command: Host['command'] = { name: 'none', running: false };
  /** Jobs that have started and not ended. */
  public readonly running = new Set<Job>();
  /** Whether a stop command has stopped the worker, with no resume since. It is such as a reboot does not undo. */
  public isStopped = false;
  public isUp = true;

  private readonly leases = new Set<Job>();
  private agent?: Agent;
  /** Goes up each time that all its processes end. */
  private boot = 0;
  /** Seconds by which its clock is off. */
  private readonly skew: number;

  constructor(private readonly race: Race, public readonly instance: Instance, public readonly hasAgent: boolean) {
    this.id = instance.id;
    this.skew = race.dice.chance(0.1) ? race.dice.between(-290, 240) : 0;
    this.startAgent();
  }

  public get clock(): number {
    return Math.floor(this.race.fleet.now / 1000 + this.skew);
  }

  public liveLeases(): string[] {
    return [...this.leases].map(({ name }) => name);
  }

  public call(operation: string, input: object) {
    return this.race.table.call(operation, input);
  }

  /** A busy host holds up a process now and then. Only while the instance is leaving can that matter. */
  public pause(): Promise<void> | undefined {
    const { dice, fleet } = this.race;
    return this.gate?.state !== 'open' && dice.chance(0.02) ? fleet.sleep(dice.between(0, 3)) : undefined;
  }

  public start(name: Command): void {
    const { dice } = this.race;
    if (this.command.running || this.command.name === name) this.race.violate(`${this.id} ran ${name} out of turn`);
    const [command, boot] = [this.command = { name, running: true }, this.boot];
    this.race.saw(`${name} ran`);
    this.race.begin(dice.between(0, dice.pick([1, 1, 10, 100])), () => {
      if (this.boot !== boot) return;
      command.running = false;
      this.isStopped = name === 'stopCommand';
    });
    // Jobs try to start at the worst moments.
    if (name === 'stopCommand') this.tempt(3);
  }

  public tempt(within: number): void {
    const { dice } = this.race;
    if (!dice.chance(0.6)) return;
    this.race.begin(dice.between(0, within), () => this.isUp && (this.hasAgent ? this.runJob() : this.runOlderJob()));
  }

  public async restartAgent(): Promise<void> {
    const { agent, boot, race: { dice, fleet } } = this;
    if (!agent || agent.killed) return;
    agent.killed = true;
    this.race.saw(this.command.running ? 'agent restarted during a command' : 'agent restarted');
    await fleet.sleep(dice.pick([3, 3, 90]));
    if (this.boot === boot) this.startAgent();
  }

  /** Ends every process. With `keepsWork`, as in a reboot, jobs with a `--ttl` lease are not over. */
  public powerOff(keepsWork = false): void {
    if (this.agent) this.agent.killed = true;
    Object.assign(this, { isUp: false, boot: this.boot + 1, gate: undefined });
    this.command = { name: this.command.name === 'none' ? 'none' : 'rebooted', running: false };
    for (const job of this.leases) if (!(keepsWork && job.outlastsReboot && this.running.has(job))) this.end(job);
    if (!this.hasAgent) this.running.clear();
  }

  public powerOn(): void {
    this.isUp = true;
    this.startAgent();
  }

  public async reboot(): Promise<void> {
    const { dice, fleet } = this.race;
    if (!this.isUp) return;
    this.powerOff(true);
    const { boot } = this;
    this.race.saw(this.running.size > 0 ? 'lease outlasted a reboot' : 'rebooted');
    await fleet.sleep(dice.between(10, 120));
    if (this.boot === boot) this.powerOn();
  }

  private startAgent(): void {
    if (!this.hasAgent) return;
    const { fleet } = this.race;
    const agent = this.agent = new Agent(this);
    fleet.start(0, async () => {
      for (; !agent.killed; await fleet.sleep(AGENT_SECONDS.turn)) await agent.turn();
    });
  }

  private end(job: Job): void {
    this.running.delete(job);
    this.leases.delete(job);
  }

  private work(job: Job): void {
    const { dice } = this.race;
    this.running.add(job);
    const isLong = dice.chance(this.race.table.outages.some(({ from, to }) => to - from > LEASE_SECONDS) ? 0.5 : 0.02);
    this.race.begin(dice.between(0, isLong ? 1200 : dice.pick([5, 20, 60, 120])), () => this.end(job));
  }

  private refusalOf(job: Job): string | undefined {
    if (!this.gate || this.gate.until < this.clock) return 'job found no gate';
    if (this.gate.state !== 'closed') return undefined;
    return this.leases.has(job) ? 'job refused after making its lease' : 'job refused';
  }

  /** The steps of `scale-in-lease run`, with the process held up between any two. */
  private async runJob(): Promise<void> {
    const { boot, race } = this;
    const job = { name: race.newName('job'), outlastsReboot: race.dice.chance(0.3) };
    for (const step of race.clientSteps) {
      const refusal = step === 'read the gate' && this.refusalOf(job);
      if (refusal) {
        this.end(job);
        return race.saw(refusal);
      }
      if (step === 'make the lease') this.leases.add(job);
      await race.fleet.sleep(race.dice.between(0, race.dice.pick([0.01, 10])));
      if (this.boot !== boot) return;
    }
    if (this.gate?.state === 'draining') race.saw('job admitted while draining');
    this.work(job);
  }

  /** A job that keeps its own lease in the table, as those of the client before the agent do. */
  private async runOlderJob(): Promise<void> {
    const { boot, race } = this;
    const job = { name: race.newName('job'), outlastsReboot: false };
    const send = (write: holder.Write) =>
      this.call('UpdateItem', write(TABLE, this.id, job.name, this.clock * 1000)).catch(ignoreAwsError);
    if (!await send(holder.acquire) || this.boot !== boot) return;

    race.saw('older client ran a job');
    this.work(job);
    for (let wait = holder.RENEW_AFTER; this.running.has(job);) {
      await race.fleet.sleep(Math.min(wait, holder.RETRY_AFTER));
      if ((wait -= holder.RETRY_AFTER) > 0 || !this.running.has(job)) continue;
      wait = await send(holder.renew) ? holder.RENEW_AFTER : holder.RETRY_AFTER;
    }
    if (this.boot === boot) await send(holder.release);
  }
}
