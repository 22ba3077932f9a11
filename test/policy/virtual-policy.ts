import { setImmediate as nextTurn } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Send } from '../../lambda/aws/light-client';
import { answer } from '../../lambda/policy/answer';
import type { Clock } from '../../lambda/policy/time-box';
import { readSignal } from '../../lambda/signals';
import { Store, type SignalReader } from '../../lambda/signals/reader';
import type { PolicySettings } from '../../src/core/policy-settings';
import { ec2State } from '../stand-in/ec2';
import { ecsState } from '../stand-in/ecs';
import type { StandIn } from '../stand-in/server';
import { VirtualClock } from '../support/clock';

/** As a fault: a reply that comes long after the call has ended. */
export const TOO_LATE = 5000;

/** A warm policy function in this process. Only requests take time, and that passes on the stand-in's virtual clock. */
export class VirtualPolicy {
  /** What the instances' own servers answer, by address, and how many milliseconds that takes. */
  public servers = { bodyAt: (_address: string) => '0', latency: 0 };
  public readonly warm = new Store();
  public readonly clock: Clock;
  private readonly time: VirtualClock;

  constructor(private readonly settings: PolicySettings, private readonly aws: StandIn) {
    const time = this.time = aws.clock ??= new VirtualClock();
    aws.account.state(ec2State).lean = aws.account.state(ecsState).lean = true;
    this.clock = {
      now: () => time.now,
      after: (ms, action) => {
        let isCancelled = false;
        time.after(ms / 1000, () => isCancelled || action());
        return () => void (isCancelled = true);
      },
    };
  }

  public readonly send: Send = (call) => {
    // The CloudWatch reader lets the event loop turn between its requests, which must take no virtual time.
    if (call.service.signingName === 'monitoring') void this.time.hold(nextTurn().then(() => nextTurn()));
    return this.aws.connect()(call);
  };

  /** The real readers, but with the instances' servers in place of sockets. */
  public readonly read: SignalReader<any> = (signal, reading, context) => {
    context.call.get('http client', () => {
      const sockets = pLimit(600);
      const ask = async (host: string) => {
        if (this.servers.latency > 0 && !context.abortSignal.aborted)
          await this.time.sleep(this.servers.latency / 1000);
        return this.servers.bodyAt(host);
      };
      return { get: ({ host }: { host: string }) => sockets(ask, host) };
    });
    return readSignal(signal, reading, context);
  };

  /** One call: the sorted answer, and the log record. */
  public async call(event: unknown): Promise<{ ids: string[]; record: any }> {
    const { clock, warm, read, send: aws, time: { now } } = this;
    const { ids, record } = await this.turn(
      answer(this.settings, event, { aws, clock, warm, read, now, startedAt: now }),
    );
    return { ids: ids.toSorted(), record: JSON.parse(JSON.stringify(record)) };
  }

  /** Calls until somebody is named, or `most` times. */
  public async callUntilNamed(event: unknown, most: number): Promise<{ ids: string[]; calls: number }> {
    for (let calls = 1; ; calls++) {
      const { ids } = await this.call(event);
      if (ids.length > 0 || calls >= most) return { ids, calls };
    }
  }

  /** Lets work run, and then the rest of the 11 seconds after which Auto Scaling calls again. */
  public async turn<Result>(work: Promise<Result>): Promise<Result> {
    await Promise.all([work, this.time.run(11)]);
    return work;
  }
}
