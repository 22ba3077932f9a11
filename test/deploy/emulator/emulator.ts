import { execFile } from 'node:child_process';
import { setMaxListeners } from 'node:events';
import * as path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import {
  GetExecutionHistoryCommand,
  ListExecutionsCommand,
  ListStateMachinesCommand,
  SFNClient,
  type ExecutionListItem,
} from '@aws-sdk/client-sfn';
import { ROOT } from '../../packaging/shell';
import type { Instance } from '../../stand-in/account';
import { autoScaling } from '../../stand-in/auto-scaling';
import { ec2 } from '../../stand-in/ec2';
import { eks } from '../../stand-in/eks';
import { lifecycle } from '../../stand-in/lifecycle';
import { StandIn } from '../../stand-in/server';
import { ssm } from '../../stand-in/ssm';
import { ACCOUNT, REGION } from '../../support/loopback';
import { checksFor, sessionOf, type Request } from './authorization';
import { MiniStack } from './ministack';
import { ScalingGroup } from './scaling-group';

const STAND_IN_APIS = [autoScaling, lifecycle, ec2, ssm, eks];
const CDK = path.join(ROOT, 'node_modules', '.bin', 'cdk');
/** Far longer than any wait takes. It only turns a hang into a message. */
const PATIENCE_MS = 300_000;

/** Both the name of a stack's role and the name that Auto Scaling's session gets here begin with the stack's. */
const actsFor = (caller: string, stackName: string) => new RegExp(`/${stackName}(-|$)`).test(caller);

/** An AWS account on loopback: MiniStack, with our stand-in as Auto Scaling, the instances and Run Command. */
export class Emulator {
  public static async start(folder: string): Promise<Emulator> {
    const emulator = new Emulator(folder, await StandIn.start(...STAND_IN_APIS));
    const { standIn: { url }, callbacks } = emulator;
    emulator.miniStack = await MiniStack.start({ folder, standInUrl: url, standInApis: STAND_IN_APIS, callbacks });
    return emulator;
  }

  public miniStack!: MiniStack;
  /** In the order of their creation, deleted ones included. */
  public readonly groups: ScalingGroup[] = [];
  /** Ends what a failed scenario has left running. */
  private readonly stopping = new AbortController();
  /** By stack: what an instance does between its start and its launch hook. */
  public readonly onLaunch = new Map<string, (instance: Instance) => unknown>();
  /**
   * The stacks whose schedules fire. Others are swept when their scenario says so:
   * a sweep at a random moment could be under way while a deployment deletes its grants.
   */
  public readonly onSchedule = new Set<string>();
  private readonly requests: Request[] = [];
  private readonly denials: Array<Omit<Request, 'body'>> = [];

  private readonly callbacks = {
    createGroup: ({ name, properties }: any) => {
      this.groups.push(new ScalingGroup(this, name, properties));
      return this.group(name).create();
    },
    updateGroup: ({ name, properties }: any) => this.group(name).update(properties),
    deleteGroup: ({ name }: any) => this.group(name).delete(),
    isOnSchedule: ({ targetArn }: any) => [...this.onSchedule].some((name) => targetArn.includes(`:${name}-`)),
    checksFor: (request: Request) => {
      this.requests.push(request);
      return checksFor(request, this.standIn.account);
    },
    denied: (denial: Request) => {
      // A worker's processes run until its scenario ends, which may be after its instance and its grants have gone.
      const instance = this.standIn.account.instances.get(sessionOf(denial.caller));
      if (instance?.state !== 'terminated') this.denials.push(denial);
    },
  };

  private constructor(private readonly folder: string, public readonly standIn: StandIn) {
    setMaxListeners(0, this.stopping.signal);
  }

  public bootstrap(): Promise<void> {
    return this.cdk(this.folder, ['bootstrap', `aws://${ACCOUNT}/${REGION}`]);
  }

  /** Runs the real CDK CLI against this account, with none of the user's own settings. */
  public async cdk(cwd: string, args: string[], variables: Record<string, string> = {}): Promise<void> {
    const env = {
      ...this.miniStack.env,
      AWS_ENDPOINT_URL_S3: this.miniStack.env.AWS_ENDPOINT_URL,
      AWS_S3_FORCE_PATH_STYLE: '1',
      CDK_DISABLE_VERSION_CHECK: 'true',
      CDK_HOME: this.folder,
      PATH: process.env.PATH,
      TMPDIR: this.folder,
      ...variables,
    };
    await promisify(execFile)(CDK, [...args, '--no-notices', '--no-color'], { cwd, env, signal: this.stopping.signal });
  }

  /** The actions that IAM has judged for a stack's roles. */
  public actionsOf(stackName: string): string[] {
    return [...new Set(this.requests.filter(({ caller }) => actsFor(caller, stackName)).map(({ action }) => action))];
  }

  public throwIfDenied(stackName: string): void {
    const denial = this.denials.find(({ caller }) => actsFor(caller, stackName));
    if (denial) throw new Error(`IAM denied ${denial.action} on ${denial.resource} to ${denial.caller}`);
  }

  /** Looks until the result is truthy, and returns it. Fails as soon as IAM denies anything to the stack's roles. */
  public async until<Result>(stackName: string, what: string, look: () => Result | Promise<Result>, everyMs = 250) {
    for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline;) {
      this.throwIfDenied(stackName);
      const result = await look();
      if (result) return result as Exclude<NonNullable<Result>, false>;
      await sleep(everyMs, undefined, { signal: this.stopping.signal });
    }
    const open = (await this.executionsOf(stackName)).filter(({ status }) => status === 'RUNNING');
    const histories = await Promise.all(open.map(({ executionArn }) => this.miniStack.client(SFNClient)
      .send(new GetExecutionHistoryCommand({ executionArn, reverseOrder: true, maxResults: 2 }))));
    throw new Error(`Gave up waiting until ${what}. Open runs: ${JSON.stringify(histories.map(({ events }) => events))}`);
  }

  /** The executions of a stack's state machines. Each is one run of a hook. */
  public async executionsOf(stackName: string): Promise<ExecutionListItem[]> {
    const sfn = this.miniStack.client(SFNClient);
    const { stateMachines } = await sfn.send(new ListStateMachinesCommand({}));
    const lists = stateMachines!.filter(({ name }) => name!.startsWith(`${stackName}-`))
      .map(({ stateMachineArn }) => sfn.send(new ListExecutionsCommand({ stateMachineArn })));
    return (await Promise.all(lists)).flatMap(({ executions }) => executions!);
  }

  public async stop(): Promise<void> {
    this.stopping.abort();
    await this.miniStack.stop();
    await this.standIn.stop();
  }

  private group(name: string): ScalingGroup {
    return this.groups.findLast((group) => group.name === name)!;
  }
}
