/** The hooks' functions and rules as they are deployed. */
import * as fs from 'node:fs';
import * as path from 'node:path';
import { actionsOf } from '../stand-in/server';
import { GROUP_TYPE } from './stacks';
import { script } from './script';
import { deploying, useScriptedHooks } from './scripted';

const start = useScriptedHooks();
const deployment = deploying({ launch: ['work'], drain: ['work'] });

/** Lambda itself writes the function's output with these. */
const USED_BY_LAMBDA = ['logs:CreateLogStream', 'logs:PutLogEvents'];

async function exerciseEveryPath() {
  const fleet = start(deployment());
  const { account } = fleet.aws;
  script(fleet, 'work', 30);
  account.group().fields.WarmPoolConfiguration = { MinSize: 1 };
  account.group('neighbour').tags = { ...account.group().tags, 'aws:cloudformation:logical-id': 'Neighbour' };
  const instance = account.launch({ market: 'spot' });
  for (const lost of [false, true]) {
    fleet.launch(instance, { lost });
    await fleet.settle();
    fleet.drain(instance, { destination: 'WarmPool', lost });
    await fleet.settle();
  }

  const warned = fleet.drain(account.launch({ market: 'spot' }));
  fleet.after(5, () => fleet.warnOfSpot(warned.instance));
  await fleet.settle();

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
    const calls = fleet.callsBy.get(id)!;
    expect([id, ...deployment().grantedActions(id)]).toEqual([id, ...[...actionsOf(calls), ...USED_BY_LAMBDA].sort()]);

    for (const call of calls) {
      const [[action], { input }] = [actionsOf([call]), call];
      const [{ Resource, Condition }] = deployment()
        .statements(id)
        .filter(({ Action }) => [Action].flat().includes(action));
      const arn = input.executionArn ?? input.stateMachineArn;
      if (arn) expect(arn).toMatch(new RegExp(`^${Resource.replace(/:\*$/, ':.+')}$`));
      if (/LifecycleAction/.test(action)) {
        const wanted = ['stack-id', 'logical-id']
          .map((key) => `aws:cloudformation:${key}`)
          .map((key) => [`autoscaling:ResourceTag/${key}`, tags[key]]);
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

test('a hook has two rules, and takes 15 resources', () => {
  for (const hook of [/^ReadyRunner/, /^DrainRunner/]) {
    expect(deployment().ids('AWS::Events::Rule', hook)).toHaveLength(2);
    expect(Object.keys(deployment().template.Resources).filter((id) => hook.test(id))).toHaveLength(15);
  }
});

test('each function carries one HTTP client, in its entry file, and none of the SDK\'s client classes', () => {
  for (const id of deployment().ids('AWS::Lambda::Function', /^Drain/)) {
    const { directory } = deployment().function(id);
    const texts = fs.readdirSync(directory).map((file) => [file, fs.readFileSync(path.join(directory, file), 'utf8')]);
    expect(texts.filter(([, text]) => text.includes('maxSockets:64')).map(([file]) => file)).toEqual(['index.js']);
    expect(texts.filter(([, text]) => text.includes('middlewareStack')).map(([file]) => file)).toEqual([]);
  }
});

test('a state of a version that this release does not know is refused, and says so', async () => {
  const fleet = start(deployment());
  await fleet.invoke(deployment().id('AWS::Lambda::Function', /DrainRunnerAdvance/), { version: 2 });
  expect(fleet.errors.map(String)).toEqual([expect.stringContaining('its version is 2')]);
});
