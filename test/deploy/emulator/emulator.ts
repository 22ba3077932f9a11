import { autoScaling } from '../../stand-in/auto-scaling';
import { ec2 } from '../../stand-in/ec2';
import { lifecycle } from '../../stand-in/lifecycle';
import { StandIn } from '../../stand-in/server';
import { ssm } from '../../stand-in/ssm';
import { until } from '../until';
import { checksFor, type Request } from './authorization';
import { MiniStack } from './ministack';
import { ScalingGroup } from './scaling-group';

const STAND_IN_APIS = [autoScaling, lifecycle, ec2, ssm];

/** Both the name of a stack's role and the name that Auto Scaling's session gets here begin with the stack's. */
const actsFor = (caller: string, stackName: string) => new RegExp(`/${stackName}(-|$)`).test(caller);

/** An AWS account on loopback: MiniStack, with our stand-in as Auto Scaling, the instances and Run Command. */
export class Emulator {
  public static async start(folder: string): Promise<Emulator> {
    const emulator = new Emulator(await StandIn.start(...STAND_IN_APIS));
    const { standIn: { url }, callbacks } = emulator;
    emulator.miniStack = await MiniStack.start({ folder, standInUrl: url, standInApis: STAND_IN_APIS, callbacks });
    return emulator;
  }

  public miniStack!: MiniStack;
  /** In the order of their creation, deleted ones included. */
  public readonly groups: ScalingGroup[] = [];
  private readonly requests: Request[] = [];
  private readonly denials: Array<Omit<Request, 'body'>> = [];

  private readonly callbacks = {
    createGroup: ({ name, properties }: any) => {
      this.groups.push(new ScalingGroup(this, name, properties));
      return this.group(name).create();
    },
    updateGroup: ({ name, properties }: any) => this.group(name).update(properties),
    deleteGroup: ({ name }: any) => this.group(name).delete(),
    checksFor: (request: Request) => {
      this.requests.push(request);
      return checksFor(request, this.standIn.account);
    },
    denied: (denial: Request) => this.denials.push(denial),
  };

  private constructor(public readonly standIn: StandIn) {}

  /** The actions that IAM has judged for a stack's roles. */
  public actionsOf(stackName: string): string[] {
    return [...new Set(this.requests.filter(({ caller }) => actsFor(caller, stackName)).map(({ action }) => action))];
  }

  public throwIfDenied(stackName: string): void {
    const denial = this.denials.find(({ caller }) => actsFor(caller, stackName));
    if (denial) throw new Error(`IAM denied ${denial.action} on ${denial.resource} to ${denial.caller}`);
  }

  /** Waits for something in a stack, and fails as soon as IAM denies one of its roles anything. */
  public until<Result>(stackName: string, what: string, look: () => Result | Promise<Result>, everyMs?: number) {
    return until(what, () => {
      this.throwIfDenied(stackName);
      return look();
    }, everyMs);
  }

  public async stop(): Promise<void> {
    await this.miniStack.stop();
    await this.standIn.stop();
  }

  private group(name: string): ScalingGroup {
    return this.groups.findLast((group) => group.name === name)!;
  }
}
