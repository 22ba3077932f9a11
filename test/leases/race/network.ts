import type { Send } from '../../../lambda/aws/light-client';
import type { Account } from '../../stand-in/account';
import { dynalite } from '../../stand-in/dynamodb';
import { query } from '../../stand-in/wire';
import type { Timeline } from './timeline';

const failure = (name: string) => Object.assign(new Error(name), { name });

/** The way to the lease table: slow now and then, down for stretches, and apt to lose the reply to a write that went through. */
export class Network {
  public readonly outages: Array<{ from: number; to: number; writesOnly: boolean }> = [];

  constructor(private readonly time: Timeline, private readonly account: Account, private readonly stateOf: (id: string) => string | undefined) {}

  public async call(operation: string, input: object): Promise<any> {
    const { time } = this;
    const output = await time.after(this.latency(), () => {
      const down = this.outages.some(({ from, to, writesOnly }) => from <= time.seconds && time.seconds < to && !(writesOnly && /Get|Scan/.test(operation)));
      if (down) throw failure('ThrottlingException');
      return dynalite(this.account, operation, input).catch((error) => Promise.reject(error.code === 'ConditionalCheckFailedException' ? failure(error.code) : error));
    });
    await time.sleep(this.latency());
    if (time.chance(0.02)) throw failure('TimeoutError');
    return output;
  }

  /** For the handlers, in place of their HTTP client. */
  public readonly send: Send = async ({ headers, body, read }) => {
    const target = headers['x-amz-target'];
    if (target) return this.call(target.split('.')[1], JSON.parse(body));

    const { operation, input } = query.decode(undefined as never, body);
    const describe = (InstanceId: string) => ({ InstanceId, LifecycleState: this.stateOf(InstanceId) });
    const members = await this.time.after(this.latency(), () => input.InstanceIds.map(describe));
    await this.time.sleep(this.latency());
    return read(query.encode(operation, { AutoScalingInstances: members.filter(({ LifecycleState }: any) => LifecycleState) }).body, {});
  };

  private latency(): number {
    return this.time.between(0, this.time.chance(0.1) ? 8 : 0.5);
  }
}

/** Lets a fault that the network makes pass, and no other. */
export function tolerate(error: any): undefined {
  if (!['ThrottlingException', 'TimeoutError', 'ConditionalCheckFailedException'].includes((error.errors?.[0] ?? error).name)) throw error;
}
