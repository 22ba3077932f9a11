/** Deploys the packed library with the real CDK CLI. Run one scenario with `npm run test:deploy -- -t Upgrade:`. */
import type { Instance } from '../stand-in/account';
import { ACCOUNT, REGION } from '../support/loopback';
import type { DeployedStack } from './deployed-stack';
import { EXAMPLE_STACKS, useExampleServers } from './examples';
import { useEmulator } from './scenario';

const scenario = useEmulator();
const serveFor = useExampleServers();

const DAY_MS = 86_400_000;
const LEASED_FLEET = { size: 1, leasesId: 'Leases', afterLeases: 'save-the-logs' };

/** Each action has had one run, in which all steps were done, and it was that run that ended it. */
async function expectCleanHookRuns(stack: DeployedStack, actions = stack.group.actions): Promise<void> {
  const runs = await stack.hookRuns();
  expect(runs.flatMap(({ reports }) => reports).filter(({ status }) => status !== 'done')).toEqual([]);
  expect(runs.filter(({ reports }) => reports.length > 0)).toHaveLength(actions.length);
  for (const action of actions) expect(action).toMatchObject({ result: 'CONTINUE', endedBy: 'completion' });
}

async function expectHealthy(stack: DeployedStack): Promise<void> {
  const { status, output } = await stack.cli('doctor', stack.group.name);
  if (status !== 0) throw new Error(`doctor ended with status ${status}:\n${output}`);
}

scenario('ScaleIn', 'the policy spares a busy instance, and its drain waits for the job', async ({ stack, boot, commandsOn }) => {
  const stopCommand = `echo "it's \${WORD-stopping}" >"$SCALE_IN_LEASE_ROOT/stopped"`;
  await stack.deploy({ ...LEASED_FLEET, protectTag: 'keep', launchCommand: 'check-health', stopCommand });
  const { group } = stack;
  const [oldest] = group.inService;
  expect(commandsOn(oldest)).toContain('check-health');

  const newest = await group.launch({ launchTime: oldest.launchTime + DAY_MS / 2 });
  const [worker] = await Promise.all([boot(oldest), boot(newest)]);
  await expectHealthy(stack);

  const untilChosen = (instance: Instance) =>
    stack.until(`the policy names ${instance.id}`, async () => (await group.ask(1))[0] === instance, 2000);
  await untilChosen(oldest);
  const finishJob = await worker.startJob('build-4711');
  // The agent reports its jobs within seconds, and until then the drain alone protects them.
  await untilChosen(newest);
  expect(await group.ask(2)).toEqual([newest]);

  const drain = group.terminate(oldest);
  await stack.untilDrainWaitsFor(oldest);
  await stack.sweep();
  expect(await stack.until('the stop command has run', () => worker.machine!.read('stopped'))).toBe('it\'s stopping\n');
  expect(oldest.lifecycleState).toBe('Terminating:Wait');
  for (const subject of [group.name, oldest.id]) {
    expect((await stack.cli('explain', subject)).output).toContain('build-4711');
  }
  await expectHealthy(stack);
  expect(commandsOn(oldest)).not.toContain('save-the-logs');

  expect(await finishJob()).toBe(0);
  await drain;
  expect(commandsOn(oldest)).toContain('save-the-logs');
  await expectCleanHookRuns(stack);
  // No denial means something only if IAM was asked.
  const judged = [
    'autoscaling:CompleteLifecycleAction',
    'dynamodb:UpdateItem',
    'ssm:SendCommand',
    'states:StartExecution',
  ];
  expect(stack.emulator.actionsOf(stack.name)).toEqual(expect.arrayContaining(judged));
});

scenario('Upgrade', 'a drain that the released library began ends under today\'s', async (playing) => {
  const { stack, released, boot, commandsOn } = playing;
  const fleet = { ...LEASED_FLEET, size: 2, protectTag: 'keep', launchCommand: 'check-health' };
  const stateful = ['DynamoDB::Table', 'Lambda::Alias', 'StepFunctions::StateMachine', 'AutoScaling::AutoScalingGroup'];
  const whatHoldsState = () => Promise.all(stateful.map((type) => stack.physicalIds(`AWS::${type}`)));
  await stack.deploy(fleet, await released());
  const before = await whatHoldsState();
  const { group } = stack;
  const [busy, idle] = group.inService;
  const finishJob = await (await boot(busy)).startJob('build-4711');
  const drain = group.terminate(busy);
  await stack.untilDrainWaitsFor(busy);

  await stack.deploy(fleet);
  expect(await whatHoldsState()).toEqual(before);
  await stack.sweep();
  await stack.untilDrainWaitsFor(busy);
  expect(commandsOn(busy)).not.toContain('save-the-logs');
  expect(await group.ask(1)).toEqual([idle]);

  // A new instance runs today's agent, beside the one with the released client.
  const newer = await group.launch();
  await boot(newer);
  await group.terminate(newer);
  expect(busy.lifecycleState).toBe('Terminating:Wait');

  expect(await finishJob()).toBe(0);
  await drain;
  expect(commandsOn(busy)).toContain('save-the-logs');
  await expectCleanHookRuns(stack);
});

scenario('Updates', 'changed rules change the answer, and a failed update changes nothing', async ({ stack }) => {
  await stack.deploy({ size: 2, protectTag: 'red' });
  const [red, blue] = stack.group.inService;
  red.tags.red = blue.tags.blue = 'true';
  expect(await stack.group.ask(2)).toEqual([blue]);

  await stack.deploy({ size: 2, protectTag: 'blue' });
  expect(await stack.group.ask(2)).toEqual([red]);

  await expect(stack.deploy({ size: 2, protectTag: 'red', failAtTheEnd: true })).rejects.toThrow('no-such-role');
  expect(await stack.status()).toBe('UPDATE_ROLLBACK_COMPLETE');
  expect(await stack.group.ask(2)).toEqual([red]);
});

scenario('Versions', 'the alias gets a new version exactly when the function changes', async ({ stack }) => {
  const versions = () => stack.physicalIds('AWS::Lambda::Version');
  await stack.deploy({ size: 1, protectTag: 'keep' });
  const first = await versions();

  const withEnv = { size: 1, protectTag: 'keep', env: { account: ACCOUNT, region: REGION } };
  await stack.deploy(withEnv);
  expect(await versions()).toEqual(first);

  // The first version would go on running under a role that no longer exists.
  await stack.deploy({ ...withEnv, rolePath: '/fleet/' });
  expect(await versions()).not.toEqual(first);
  expect(await stack.group.ask(1)).toHaveLength(1);
});

scenario('LostEvent', 'the sweep finds a drain whose event never came', async ({ stack, commandsOn }) => {
  stack.emulator.onSchedule.add(stack.name);
  await stack.deploy(LEASED_FLEET);
  const [instance] = stack.group.inService;
  await stack.group.terminate(instance, { loseEvents: true });
  expect(commandsOn(instance)).toContain('save-the-logs');
  await expectCleanHookRuns(stack);
});

scenario('Destroy', 'a stack is deleted though all its instances are protected, and they drain', async ({ stack, commandsOn }) => {
  const groupProperties = { DeletionProtection: 'prevent-force-deletion' };
  await stack.deploy({ ...LEASED_FLEET, size: 2, protectTag: 'keep', groupProperties });
  const instances = stack.group.inService;
  for (const { tags } of instances) tags.keep = 'true';
  const unprotected = await stack.group.launch();
  expect(await stack.group.ask(3)).toEqual([unprotected]);

  await stack.destroy();
  expect(await stack.status()).toBeUndefined();
  expect(stack.group.exists).toBe(false);
  for (const instance of instances) expect(commandsOn(instance)).toContain('save-the-logs');
});

scenario('Removal', 'the library joins a running group, and leaves it naming no function', async ({ stack }) => {
  await stack.deploy({ size: 2 });
  await stack.deploy({ ...LEASED_FLEET, size: 2, protectTag: 'keep' });
  const [kept, other] = stack.group.inService;
  kept.tags.keep = 'true';
  expect(await stack.group.scaleIn(2)).toEqual([other]);
  await expectCleanHookRuns(stack);

  await stack.deploy({ size: 2 });
  expect(stack.group.terminationPolicies).toEqual(['Default']);
});

scenario('FailedUpgrade', 'the released library works again after the rollback', async (playing) => {
  const { stack, released, boot } = playing;
  const fleet = { ...LEASED_FLEET, protectTag: 'keep' };
  await stack.deploy(fleet, await released());
  const { group } = stack;
  const policies = group.terminationPolicies;

  await expect(stack.deploy({ ...fleet, failAtTheEnd: true })).rejects.toThrow('no-such-role');
  expect(await stack.status()).toBe('UPDATE_ROLLBACK_COMPLETE');
  expect(group.terminationPolicies).toEqual(policies);
  await stack.sweep();
  const finishJob = await (await boot(group.inService[0])).startJob('build-4711');
  expect(await finishJob()).toBe(0);
  await group.scaleIn(1);
  await expectCleanHookRuns(stack);
});

scenario('SpotWarning', 'the drain\'s steps run before any lifecycle action', async ({ stack, commandsOn }) => {
  await stack.deploy({ ...LEASED_FLEET, size: 0 });
  const instance = await stack.group.launch({ market: 'spot' });
  await stack.group.warnOfReclaim(instance);
  await stack.until('the last step has begun', () => commandsOn(instance).includes('save-the-logs'));
  expect(instance.lifecycleState).toBe('InService');
});

scenario('SpotHandOver', 'a warning in mid-drain starts a new execution, which still waits', async (playing) => {
  const { stack, boot, commandsOn } = playing;
  await stack.deploy({ ...LEASED_FLEET, size: 0 });
  const instance = await stack.group.launch({ market: 'spot' });
  const finishJob = await (await boot(instance)).startJob('build-4711');
  const drain = stack.group.terminate(instance);
  await stack.untilDrainWaitsFor(instance);

  await stack.group.warnOfReclaim(instance);
  await stack.until('a second execution has taken over', async () => {
    const statuses = (await stack.emulator.executionsOf(stack.name)).map(({ status }) => status);
    return statuses.includes('ABORTED') && statuses.includes('RUNNING');
  });
  expect(instance.lifecycleState).toBe('Terminating:Wait');
  expect(await finishJob()).toBe(0);
  await drain;
  expect(commandsOn(instance)).toContain('save-the-logs');
});

scenario('Retained', 'a group that outlives its stack names no function', async ({ stack }) => {
  await stack.deploy({ size: 1, protectTag: 'keep', retainGroup: true });
  await stack.destroy();
  expect(stack.group.inService).toHaveLength(1);
  expect(stack.group.terminationPolicies).toEqual(['Default']);
});

scenario('RenamedGroup', 'the old group drains in full', async ({ stack, boot, commandsOn }) => {
  const fleet = { ...LEASED_FLEET, protectTag: 'keep', launchCommand: 'check-health' };
  await stack.deploy(fleet);
  const { group: old } = stack;
  const [busy] = old.inService;
  const finishJob = await (await boot(busy)).startJob('build-4711');

  const finishJobDuringDrain = async () => {
    await stack.untilDrainWaitsFor(busy);
    await stack.sweep();
    expect(commandsOn(busy)).not.toContain('save-the-logs');
    expect(await finishJob()).toBe(0);
  };
  await Promise.all([stack.deploy({ ...fleet, groupId: 'Renamed' }), finishJobDuringDrain()]);
  expect(old.exists).toBe(false);
  expect(commandsOn(busy)).toContain('save-the-logs');

  const [successor] = stack.group.inService;
  expect(commandsOn(successor)).toContain('check-health');
  expect(await stack.group.scaleIn(1)).toEqual([successor]);
  await expectCleanHookRuns(stack, [...old.actions, ...stack.group.actions]);
});

scenario('RenamedLeases', 'the deployment fails before the table or the group changes', async ({ stack }) => {
  await stack.deploy(LEASED_FLEET);
  const tables = await stack.physicalIds('AWS::DynamoDB::Table');
  const { properties } = stack.group;

  await expect(stack.deploy({ ...LEASED_FLEET, leasesId: 'Renamed' })).rejects.toThrow('ParameterAlreadyExists');
  expect(await stack.status()).toBe('UPDATE_ROLLBACK_COMPLETE');
  expect(await stack.physicalIds('AWS::DynamoDB::Table')).toEqual(tables);
  // An update and its rollback would each have brought a new object.
  expect(stack.group.properties).toBe(properties);
  await stack.group.scaleIn(1);
  await expectCleanHookRuns(stack);
});

for (const { example, stackName } of EXAMPLE_STACKS) {
  scenario(stackName, `the ${example} example deploys, lets an instance go and is destroyed`, async ({ stack }) => {
    await serveFor(example, stack);
    await stack.deployExample(example);
    const { group } = stack;
    expect(group.inService).toHaveLength(Number(group.properties.MinSize));
    if (group.inService.length === 0) await group.launch();
    await stack.sweep();
    await expectHealthy(stack);

    // No example spares an idle instance from a refresh, whatever the day of the week.
    const others = group.inService.length - 1;
    await group.scaleIn(1, 'INSTANCE_REFRESH');
    expect(group.inService).toHaveLength(others);
    await expectCleanHookRuns(stack);

    // The scenario Destroy covers the drains of a deletion.
    group.abandon();
    await stack.destroy();
    expect(await stack.status()).toBeUndefined();
  });
}

scenario('WrongTag', 'a wrong tag condition fails a scenario', async ({ stack, expectDenial }) => {
  expectDenial();
  const corrupt: [string, string] = [
    'ssm:resourceTag/aws:cloudformation:stack-id',
    'ssm:resourceTag/aws:cloudformation:stack-name',
  ];
  await expect(stack.deploy({ size: 1, launchCommand: 'true', corrupt })).rejects.toThrow('IAM denied ssm:SendCommand');
});

scenario('MissingGrant', 'a missing grant fails a scenario', async ({ stack, expectDenial }) => {
  expectDenial();
  await stack.deploy({ size: 1, protectTag: 'keep', corrupt: ['"ec2:DescribeInstances"', '"ec2:DescribeRegions"'] });
  await expect(stack.group.ask(1)).rejects.toThrow('IAM denied ec2:DescribeInstances');
});
