/** The synthesized functions on a virtual clock, with jobs that keep their leases in the table. */
import { useHooks, type Fleet } from '../hooks/harness';
import { outcomeOf } from '../policy/harness';
import type { Instance } from '../stand-in/account';
import { cloudFormation } from '../stand-in/cloudformation';
import { dynalite, dynamoDb, leaseItem } from '../stand-in/dynamodb';
import { policyRequest } from '../stand-in/request';
import { invokeCold } from '../support/function-process';
import { deployLeases } from './fleet';
import { sts } from './machine';
import * as holder from './table-holder';

export class Scenario {
  /** For jobs and handlers alike. */
  public tableIsDown = false;
  private jobs = 0;

  constructor(public readonly fleet: Fleet, public readonly stack: ReturnType<typeof deployLeases>) {
    fleet.aws.fault = ({ service }) => (service === 'dynamodb' && this.tableIsDown ? 'denied' : undefined);
  }

  public launch = (given: Partial<Instance> = {}) => this.fleet.aws.account.launch(given);

  public item = ({ id }: Instance) => leaseItem(this.fleet.aws.account, this.stack.table, id);

  /** Nothing if the job is refused. */
  public async startJob({ id }: Instance, slowBySeconds = 0) {
    const { fleet } = this;
    const name = `job-${this.jobs++}`;
    const send = async (write: holder.Write) =>
      !this.tableIsDown
      && dynalite(
        fleet.aws.account,
        'UpdateItem',
        write(this.stack.table, id, name, fleet.now - slowBySeconds * 1000),
      ).then(
        () => true,
        () => false,
      );
    if (!await send(holder.acquire)) return undefined;

    let running = true;
    const renew = async () =>
      running && fleet.after((await send(holder.renew)) ? holder.RENEW_AFTER : holder.RETRY_AFTER, renew);
    fleet.after(holder.RENEW_AFTER, renew);
    const crash = () => void (running = false);
    return { crash, finish: () => send(holder.release).then(crash) };
  }

  public async ask(offered: Instance[], cause = 'SCALE_IN'): Promise<string[]> {
    return outcomeOf(
      await invokeCold(this.stack.deployment.policyFunction(), this.fleet.aws.env, policyRequest(offered, 1, cause)),
    ).ids;
  }
}

export function useScenario(): () => Promise<Scenario> {
  const start = useHooks(dynamoDb, cloudFormation, sts);
  let stack: ReturnType<typeof deployLeases>;
  beforeAll(() => {
    stack = deployLeases();
  });
  return async () => {
    const fleet = start(stack.deployment);
    await stack.createTable(fleet.aws.account);
    return new Scenario(fleet, stack);
  };
}
