/** Whether the steps of one of this library's hooks are running for the instances that wait on it. */
import type { LifecycleHook } from '@aws-sdk/client-auto-scaling';
import { paginateListExecutions, SFNClient } from '@aws-sdk/client-sfn';
import { claimedInstances, type Executions } from '../../lambda/hooks/claims';
import type { DispatchSettings } from '../../src/core/hook-settings';
import { logGroupOf, readFunction } from '../aws/policy-function';
import { deployedSettings } from '../deployed-settings';
import { counted } from '../terminal';
import { fault, type Finding } from './finding';
import { ownHook } from './hooks';
import type { Subject } from './subject';

/** The hook's rule leads to its dispatcher, whose settings name the state machine. */
async function dispatcherOf(hook: LifecycleHook, subject: Subject) {
  for (const fn of (await subject.rules.hearing(hook)).functions) {
    const configuration = await readFunction(subject.lambda, fn);
    const settings = configuration && deployedSettings<DispatchSettings>(configuration);
    if (settings?.hookName === hook.LifecycleHookName) return { stateMachineArn: settings!.stateMachineArn, logGroup: logGroupOf(configuration!) };
  }
  return undefined;
}

/** `hooks` are all those of one transition. With several, an instance that has no execution may be waiting on another. */
export async function* unclaimed(ids: readonly string[], hooks: readonly LifecycleHook[], subject: Subject): AsyncIterable<Finding> {
  const [hook] = hooks;
  if (ids.length === 0 || hooks.length !== 1 || ownHook(hook)?.completedBy !== 'steps') return;
  const dispatcher = await dispatcherOf(hook, subject);
  if (!dispatcher) return;

  const running = async () => {
    const names: string[] = [];
    const paging = { client: subject.session.client(SFNClient, 'states'), pageSize: 1000 };
    for await (const page of paginateListExecutions(paging, { stateMachineArn: dispatcher.stateMachineArn, statusFilter: 'RUNNING' })) {
      names.push(...(page.executions ?? []).map(({ name }) => name!));
    }
    return names;
  };
  const claimed = await claimedInstances({ running } as Executions);
  const instances = ids.filter((id) => !claimed.has(id));
  if (instances.length === 0) return;
  const problem = `No steps are running for ${counted(instances.length, 'instance')} waiting on ${hook.LifecycleHookName}, so it will time out.`;
  const command = subject.session.command('aws', 'logs', 'tail', dispatcher.logGroup, '--since', '1h');
  yield { ...fault('no-execution', problem, 'Read the log of the function that starts them.', command), instances };
}
