/**
 * The agent of `client/scale-in-lease.sh`, function by function, for a race that is too long to run in a shell.
 * `race.tools.test.ts` takes both through the same seeded histories, and compares them turn by turn.
 */
import { AGENT_LEASE, AGENT_SECONDS, ITEM_SECONDS, LEASE_PREFIX, LEASE_SECONDS } from '../../../src/core/lease-item';
import type { StoredItem } from '../../../src/core/lease-item';
import { KEY_PREFIX } from '../../stand-in/dynamodb';
import { TABLE } from '../machine';
import { ACQUIRE_CONDITION } from '../table-holder';

export type Command = 'stopCommand' | 'resumeCommand';

/** The instance as the agent sees it. What is here outlasts a restart of the agent. */
export interface Host {
  readonly id: string;
  /** Seconds since the epoch. */
  readonly clock: number;
  readonly metadata: { readonly targetState?: string; readonly spotNotice: boolean };
  gate?: { state: string; until: number };
  /** The command that was started last. */
  command: { name: Command | 'none' | 'rebooted'; running: boolean };
  /** The names of the live leases, in order. */
  liveLeases(): string[];
  start(command: Command): void;
  /** Gives the item. An error's `code` says why it failed. */
  call(operation: string, input: object): Promise<StoredItem>;
  /** Between two steps of a turn, where others may act. */
  pause(): Promise<void> | undefined;
}

const LEASE = LEASE_PREFIX + AGENT_LEASE;
const number = (value: number | string) => ({ N: `${value}` });

export class Agent {
  /** It does nothing more, though a request that it has sent may still arrive. */
  public killed = false;

  private now: number;
  private cordon?: boolean;
  private target?: string;
  private listed?: string;
  private state?: string;
  private sent?: string;
  private held = 0;
  private wrote = 0;
  private asked = 0;
  private idle: number;
  private jobs: string[] = [];
  private hints = '';
  private command: Host['command'];

  constructor(private readonly host: Host) {
    this.idle = this.now = host.clock;
    this.command = { ...host.command };
    this.readLeases();
  }

  public async turn(): Promise<void> {
    const steps = [this.readMetadata, this.readTable, this.renew, this.writeGate, this.readLeases, this.runCommands];
    for (const step of [...steps, this.giveUp]) {
      if (this.killed) return;
      const pending = step.call(this) ?? this.host.pause();
      if (pending) await pending;
    }
  }

  private due(since: number, seconds: number): boolean {
    return this.now - since >= seconds || this.now < since;
  }

  private get isWarmed(): boolean {
    return this.target?.startsWith('Warmed:') === true;
  }

  private readMetadata(): undefined {
    this.now = this.host.clock;
    this.target = this.host.metadata.targetState ?? this.target;
  }

  private async item(operation: string, input: object): Promise<'done' | 'refused' | 'failed'> {
    this.asked = this.now;
    try {
      const Key = { instance: { S: KEY_PREFIX + this.host.id } };
      this.noteItem(await this.host.call(operation, { ...input, TableName: TABLE, Key }));
      return 'done';
    } catch (error: any) {
      if (!error.code) throw error;
      return error.code === 'ConditionalCheckFailedException' ? 'refused' : 'failed';
    }
  }

  private noteItem(item: StoredItem): void {
    const before = `${this.cordon}${this.listed}`;
    this.listed = item[LEASE]?.N;
    this.cordon = 'cordon' in item || 'closed' in item;
    if (!this.listed || 'closed' in item) this.held = 0;
    if (this.held === 0 && before !== `${this.cordon}${this.listed}`) this.wrote = 0;
  }

  private update(UpdateExpression: string, ConditionExpression: string, names: object, values: object) {
    const attributes = { ExpressionAttributeNames: { '#lease': LEASE, ...names }, ExpressionAttributeValues: values };
    return this.item('UpdateItem', { ReturnValues: 'ALL_NEW', UpdateExpression, ConditionExpression, ...attributes });
  }

  private readTable() {
    const isLeaving = this.target === 'Terminated' || this.isWarmed || this.host.metadata.spotNotice;
    if (!(this.cordon || isLeaving) || !this.due(this.asked, AGENT_SECONDS.read)) return undefined;
    return this.item('GetItem', { ConsistentRead: true });
  }

  private renew() {
    if (!this.listed && (this.cordon || this.isWarmed)) return undefined;
    const hasNews = this.hints !== this.sent || this.held === 0;
    return this.due(this.wrote, hasNews ? AGENT_SECONDS.hint : AGENT_SECONDS.renew) ? this.take() : undefined;
  }

  private async take(): Promise<void> {
    const { now } = this;
    Object.assign(this, { wrote: now, sent: undefined });
    const result = await this.update(
      'SET #lease = :until, expires = :expires, #format = if_not_exists(#format, :format), jobs = :jobs, #names = :names, idleSince = :idle',
      ACQUIRE_CONDITION,
      { '#format': 'format', '#names': 'names' },
      {
        ':until': number(now + LEASE_SECONDS),
        ':expires': number(now + ITEM_SECONDS),
        ':format': number(1),
        ':jobs': number(this.jobs.length),
        ':names': { S: this.jobs.slice(0, 3).join(', ') },
        ':idle': number(this.idle),
      },
    );
    if (result === 'done') Object.assign(this, { held: now + LEASE_SECONDS, sent: this.hints, wrote: now });
    if (result === 'refused') Object.assign(this, { held: 0, cordon: true });
  }

  private get hasStopped(): boolean {
    return this.command.name === 'stopCommand' && !this.command.running;
  }

  private writeGate(): undefined {
    this.command = { ...this.host.command };
    let state = this.isWarmed ? 'closed' : 'open';
    if (this.cordon) state = !this.hasStopped && this.held > this.now ? 'draining' : 'closed';
    if (this.cordon === undefined && !this.isWarmed) return;
    if (state !== this.state) this.idle = this.now;
    const until = this.now + AGENT_SECONDS.gate;
    this.host.gate = { state, until: state === 'closed' ? until : Math.min(until, this.held) };
    this.state = state;
  }

  private readLeases(): undefined {
    this.jobs = [...this.command.running ? [this.command.name] : [], ...this.host.liveLeases()];
    if (this.jobs.length > 0) this.idle = this.now;
    this.hints = this.jobs.length > 0 ? `${this.jobs.length} ${this.jobs.slice(0, 3)}` : `${this.idle}`;
  }

  private runCommands(): undefined {
    const { name, running } = this.command;
    if (running) return;
    if (this.cordon) {
      if (name !== 'stopCommand') this.host.start('stopCommand');
    } else if (this.state === 'open' && (name === 'stopCommand' || name === 'rebooted')) {
      if (this.held > this.now) this.host.start('resumeCommand');
    } else if (name === 'resumeCommand') {
      this.host.command = { name: 'none', running: false };
    }
  }

  private giveUp() {
    const isDrained = this.state === 'closed' && this.cordon && this.hasStopped && this.jobs.length === 0;
    if (!isDrained || !this.listed) return undefined;
    this.held = 0;
    const condition = '#lease = :until AND attribute_exists(cordon)';
    return this.update('REMOVE #lease', condition, {}, { ':until': number(this.listed) });
  }
}
