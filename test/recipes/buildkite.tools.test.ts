/** Buildkite's real agent, set up by the user data of examples/ci-runners, goes through a drain. */
import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import * as path from 'node:path';
import { startTimeOf, until, which } from '../leases/machine';
import { useStandIn } from '../policy/harness';
import { dynamoDb } from '../stand-in/dynamodb';
import { startBuildkiteApi } from './buildkite-api';
import { startInstance } from './example-instance';

jest.setTimeout(300_000);
const aws = useStandIn(dynamoDb);
const cleanUps: Array<() => unknown> = [];
afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});

/** The first build runs until the test lets it end. The other slot runs short builds, one after another. */
async function startRunner() {
  const instance = await startInstance(aws(), 'ci-runners', ['bash', 'install', 'buildkite-agent']);
  const { machine } = instance;
  const api = await startBuildkiteApi((n) => (n === 0
    ? `touch ${machine.path('started')}; until [ -e ${machine.path('may-end')} ]; do sleep 0.2; done`
    : 'sleep 0.5'));
  const isRunning = () => startTimeOf(Number(machine.read('buildkite.pid'))) !== undefined;
  cleanUps.push(api.stop, () => machine.stop(), () => {
    fs.writeFileSync(machine.path('may-end'), '');
    if (isRunning()) process.kill(-Number(machine.read('buildkite.pid')), 'SIGKILL');
  });

  // What `dnf install` would leave.
  const packaged = path.join(path.dirname(fs.realpathSync(which('buildkite-agent'))), 'package');
  const config = machine.path('etc/buildkite-agent/buildkite-agent.cfg');
  fs.cpSync(path.join(packaged, 'buildkite-agent.cfg'), config);
  fs.writeFileSync(config, fs.readFileSync(config, 'utf8').replaceAll('-path="/', `-path="${machine.root}/`));
  const unit = fs.readFileSync(path.join(packaged, 'systemd', 'buildkite-agent.service'), 'utf8');
  fs.writeFileSync(
    machine.path('etc/systemd/system/buildkite-agent.service'),
    unit.replace('/usr/bin', machine.path('bin')),
  );
  machine.replace('systemctl', `
    export HOME=${machine.root} BUILDKITE_AGENT_CONFIG=${config} BUILDKITE_AGENT_ENDPOINT=${api.url}
    export BUILDKITE_AGENT_PING_MODE=poll-only BUILDKITE_AGENT_NO_FEATURE_REPORTING=true BUILDKITE_NO_PTY=true
    . ${path.join(__dirname, 'systemctl.sh')}`);

  await instance.runUserData('dnf() { :; }; usermod() { :; }; aws() { echo token; }');
  await machine.startAgent();
  await until(() => fs.existsSync(machine.path('started')) && api.accepted().some(({ exitStatus }) => exitStatus));
  const endLongBuild = () => fs.writeFileSync(machine.path('may-end'), '');
  return {
    ...instance,
    api,
    isRunning,
    endLongBuild,
    exitStatuses: () => api.accepted().map((build) => build.exitStatus),
  };
}

test('no build fails in a drain, the instance is released after the last, and a lifted cordon resumes the agent', async () => {
  const { machine, drain, api, isRunning, endLongBuild, exitStatuses } = await startRunner();
  const [long] = api.accepted();
  await until(async () => (await drain.look()).detail!.includes('stopCommand'));
  await until(() => machine.read('buildkite.log').includes('Waiting for'), 'the agent to begin its stop');
  expect(machine.leases.join()).toContain(long.id);
  expect([machine.gate!.state, (await drain.look()).status, long.exitStatus]).toEqual([
    'draining',
    'waiting',
    undefined,
  ]);

  endLongBuild();
  await drain.untilReleased();
  expect(isRunning()).toBe(false);
  expect(new Set(exitStatuses())).toEqual(new Set(['0']));

  const before = api.accepted().length;
  await drain.lift();
  await until(() => api.accepted()[before]?.exitStatus);
  expect(api.accepted()[before].exitStatus).toBe('0');

  const units = ['buildkite-agent', 'scale-in-lease'].map((name) => machine.path(`etc/systemd/system/${name}.service`));
  const { status, stdout, stderr } = spawnSync('systemd-analyze', ['verify', '--man=no', ...units], {
    encoding: 'utf8',
  });
  expect({ status, said: stdout + stderr }).toEqual({ status: 0, said: '' });
});

test('without the stop command, the same drain fails the builds that the agent accepts', async () => {
  const { machine, drain, exitStatuses } = await startRunner();
  machine.replace('systemctl', 'true');
  await drain.look();
  await until(() => exitStatuses().some((status) => status && status !== '0'));
  expect(exitStatuses()).toContain('75');
});

test.each(['environment', 'leases.conf'])('the recipe in the docs shows the example\'s %s', (file) => {
  const read = (name: string) => fs.readFileSync(path.join(__dirname, '..', '..', name), 'utf8');
  expect(read('docs/lease-recipes.md')).toContain(read(`examples/ci-runners/instance/${file}`));
});
