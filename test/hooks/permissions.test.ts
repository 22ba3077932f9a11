import { GROUP_TYPE } from './stacks';
import { deploying, script, useScriptedHooks } from './scripted';

const start = useScriptedHooks();
const deployment = deploying({ launch: { steps: ['work'] }, drain: { steps: ['work'] } });

/** Lambda itself writes the function's output with these. */
const USED_BY_LAMBDA = ['logs:CreateLogStream', 'logs:PutLogEvents'];

async function exerciseEveryPath() {
  const fleet = start(deployment());
  const { account } = fleet.aws;
  script(fleet, 'work', 30);
  account.group().fields.WarmPoolConfiguration = { MinSize: 1 };
  const instance = account.launch({ market: 'spot' });
  for (const lost of [false, true]) {
    fleet.launch(instance, { lost });
    await fleet.settle();
    fleet.drain(instance, { destination: 'WarmPool', lost });
    await fleet.settle();
  }

  // A large group, from which instances on their way to the warm pool vanish.
  account.group().fields.DesiredCapacity = 5000;
  await fleet.sweep();
  const warm = [account.launch(), account.launch()];
  fleet.launch(warm[0], { destination: 'WarmPool', lost: true });
  fleet.drain(warm[1], { destination: 'WarmPool', lost: true });
  await fleet.sweep();
  await fleet.run(1);
  for (const one of warm) one.group = undefined;
  await fleet.settle();
  expect(fleet.errors).toEqual([]);
  return fleet;
}

test('each function is granted just the actions that it uses, on the resources that it uses them on', async () => {
  const fleet = await exerciseEveryPath();
  const functions = deployment().ids('AWS::Lambda::Function');
  expect(functions).toHaveLength(4);
  const tags = deployment().tagsOf(deployment().id(GROUP_TYPE));

  for (const id of functions) {
    const calls = fleet.callsBy.get(id)!.map(({ service, operation, input }) => ({ action: `${service}:${operation.replace(/^Invoke$/, 'InvokeFunction')}`, input }));
    expect([id, ...deployment().grantedActions(id)]).toEqual([id, ...[...new Set([...calls.map(({ action }) => action), ...USED_BY_LAMBDA])].sort()]);

    for (const { action, input } of calls) {
      const [{ Resource, Condition }] = deployment().statements(id).filter(({ Action }) => [Action].flat().includes(action));
      const arn = input.executionArn ?? input.stateMachineArn;
      if (arn) expect(arn).toMatch(new RegExp(`^${Resource.replace(/:\*$/, ':.+')}$`));
      if (/LifecycleAction/.test(action)) {
        const wanted = ['stack-id', 'logical-id'].map((key) => `aws:cloudformation:${key}`).map((key) => [`autoscaling:ResourceTag/${key}`, tags[key]]);
        expect(Condition).toEqual({ StringEquals: Object.fromEntries(wanted) });
      }
      // These take no resource.
      if (Resource === '*') expect(action).toMatch(/^(autoscaling|ec2):Describe/);
    }
  }
});

test('a state machine may invoke its own function, and do nothing else', () => {
  for (const id of deployment().ids('AWS::StepFunctions::StateMachine')) {
    const { Resource } = JSON.parse(deployment().properties(id).DefinitionString).States.Advance;
    expect(deployment().statements(id)).toEqual([{ Action: 'lambda:InvokeFunction', Effect: 'Allow', Resource }]);
  }
});
