/** Hooks whose steps are functions that a test scripts, so that the engine is tested apart from any step's service. */
import type { HookPlan } from '../../src/core/hook-settings';
import { SHELL_DOCUMENT, type StepSettings } from '../../src/core/step-settings';
import { functionsState, lambdaInvoke } from '../stand-in/lambda-invoke';
import { ssm, ssmState } from '../stand-in/ssm';
import { ACCOUNT, REGION } from '../support/loopback';
import type { BaseFleet } from './base-fleet';
import { MemoryFleet, type HookOptions } from './memory';

export { lengthOf } from './base-fleet';

/** A step that is a name invokes the function of that name. */
export type Plan = Partial<Omit<HookPlan, 'steps'>> & { steps: Array<string | StepSettings> };

export const COMMAND: StepSettings
  = { kind: 'command', name: 'runCommand', document: SHELL_DOCUMENT, parameters: { commands: ['stop-app'] } };

export function planOf({ steps, ...rest }: Plan): HookPlan {
  const invoking = (name: string): StepSettings =>
    ({ kind: 'invoke', arn: `arn:aws:lambda:${REGION}:${ACCOUNT}:function:${name}` });
  const settings = steps.map((step) => (typeof step === 'string' ? invoking(step) : step));
  return { timeout: 3600, onFailure: 'CONTINUE', ...rest, steps: settings };
}

/** The hooks have their constructs' defaults. */
export function fleetWith({ launch, drain }: { launch?: Plan; drain?: Plan }, options?: HookOptions): MemoryFleet {
  const fleet = new MemoryFleet([lambdaInvoke, ssm]);
  if (launch) fleet.addHook('launch', planOf({ timeout: 900, onFailure: 'ABANDON', ...launch }), options);
  if (drain) fleet.addHook('terminate', planOf(drain), options);
  return fleet;
}

export interface StepCall {
  at: number;
  runId: string;
  [field: string]: any;
}

/** The function `name` waits for `seconds` from its first call in each run, and then answers `status`. */
export function script(fleet: BaseFleet, name: string, seconds = 0, status = 'done'): StepCall[] {
  const calls: StepCall[] = [];
  fleet.aws.account.state(functionsState).set(name, (event) => {
    calls.push({ ...event, at: fleet.now });
    const first = calls.find(({ runId }) => runId === event.runId)!;
    return { status: fleet.now - first.at >= seconds * 1000 ? status : 'waiting' };
  });
  return calls;
}

/** How many times a step was begun. */
export const runsOf = (calls: StepCall[]) => new Set(calls.map(({ runId }) => runId)).size;

export const agentOf = (fleet: BaseFleet) => fleet.aws.account.state(ssmState);

export const callsTo = (fleet: BaseFleet, name: string) =>
  fleet.aws.calls.filter(({ operation }) => operation === name);

/** Fails an operation for a span of seconds from now. */
export function failing(fleet: BaseFleet, operation: RegExp, fault: any, seconds = Infinity): void {
  const until = fleet.now + seconds * 1000;
  fleet.aws.fault = (call) => (operation.test(call.operation) && fleet.now < until ? fault : undefined);
}

/** Runs for some periods of five minutes, and tells of each whether it had the metric `HookStalled`. */
export async function stallsIn(fleet: BaseFleet, periods: number): Promise<boolean[]> {
  const stalls = [];
  for (let n = 0; n < periods; n++) {
    const from = fleet.logs.length;
    await fleet.run(300);
    stalls.push(fleet.logs.slice(from).some(({ HookStalled }) => HookStalled === 1));
  }
  return stalls;
}
