import type { StoredItem } from '../../../src/core/lease-item';
import { dynalite } from '../../stand-in/dynamodb';
import { AwsError } from '../../stand-in/wire';
import type { Race } from './race';

/** The way to the lease table: slow now and then, down for stretches, and apt to lose a reply. */
export class Table {
  public readonly outages: Array<{ from: number; to: number; writesOnly: boolean }> = [];

  constructor(private readonly race: Race) {}

  public isDown(operation: string): boolean {
    const { seconds } = this.race.fleet;
    const isRead = /Get|Scan/.test(operation);
    return this.outages.some(({ from, to, writesOnly }) => from <= seconds && seconds < to && !(writesOnly && isRead));
  }

  public latency(): number {
    const { dice } = this.race;
    return dice.between(0, dice.chance(0.1) ? 8 : 0.5);
  }

  /** A call from an instance. A request that its sender has given up on may arrive minutes later. */
  public async call(operation: string, input: object): Promise<StoredItem> {
    const { dice, fleet } = this.race;
    if (operation === 'UpdateItem' && dice.chance(0.02)) {
      this.race.saw('write arrived late');
      this.race.begin(dice.between(10, 150), () => this.arrive(operation, input).catch(ignoreAwsError));
      await fleet.sleep(10);
      throw new AwsError('Timeout', 'No reply');
    }
    await fleet.sleep(this.latency());
    const { Item, Attributes } = await this.arrive(operation, input);
    if (dice.chance(0.2)) await fleet.sleep(this.latency());
    if (dice.chance(0.02)) throw new AwsError('Timeout', 'The reply was lost');
    return Item ?? Attributes ?? {};
  }

  private async arrive(operation: string, input: object) {
    const { fleet } = this.race;
    if (this.isDown(operation)) throw new AwsError('ThrottlingException', 'The table is down');
    return fleet.hold(dynalite(fleet.aws.account, operation, input));
  }
}

export function ignoreAwsError(error: unknown): undefined {
  if (!(error instanceof AwsError)) throw error;
}
