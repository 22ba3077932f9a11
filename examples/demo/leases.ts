/**
 * A busy worker is kept on scale-in, then drained when a refresh takes it.
 * The functions and the lease agent are the synthesized ones.
 */
import { Fleet, HOOK_APIS } from '../../test/hooks/harness';
import { deployLeases } from '../../test/leases/fleet';
import { Machine, sts, stsState } from '../../test/leases/machine';
import type { Instance } from '../../test/stand-in/account';
import { cloudFormation } from '../../test/stand-in/cloudformation';
import { dynamoDb } from '../../test/stand-in/dynamodb';
import { policyRequest } from '../../test/stand-in/request';
import { StandIn } from '../../test/stand-in/server';

const TURN_SECONDS = 15;

async function play(fleet: Fleet, machine: Machine, busy: Instance, idle: Instance): Promise<void> {
  const start = fleet.now;
  const say = (text: string) => console.log(`  ${new Date(fleet.now - start).toISOString().slice(14, 19)}  ${text}`);
  const nameOf = (id: string) => (id === busy.id ? 'worker A' : 'worker B');
  const ask = async (offered: Instance[], cause: string): Promise<string[]> =>
    (await fleet.invoke(fleet.deployment.policyFunction().logicalId, policyRequest(offered, 1, cause))).InstanceIDs;
  const list = (ids: string[]) => ids.map(nameOf).join(', ') || 'nobody';
  const pass = async (seconds: number) => {
    for (let passed = 0; passed < seconds; passed += TURN_SECONDS) {
      await fleet.run(TURN_SECONDS);
      await machine.step(TURN_SECONDS);
    }
  };

  machine.clock = Math.floor(fleet.now / 1000);
  await machine.startAgent();
  const job = await machine.startJob();
  say('Worker A starts a build under `scale-in-lease run`. Worker B is idle.');
  await pass(30);
  say(`Scale-in asks for one of the two. The policy names ${list(await ask([busy, idle], 'SCALE_IN'))}.`);
  fleet.drain(idle);
  await pass(30);
  say(`Worker B is ${idle.lifecycleState}. Scale-in asks for one more. The policy names ${list(await ask([busy], 'SCALE_IN'))}.`);

  await pass(30);
  say(`An instance refresh asks. The policy names ${list(await ask([busy], 'INSTANCE_REFRESH'))}, and the drain hook cordons it.`);
  fleet.drain(busy);
  await pass(90);
  const refused = await machine.run(['run', '--', 'true']);
  say(`A second job tries to start there, and exits with ${refused.status}: ${refused.stderr.trim()}`);

  await pass(60);
  say(`The build still runs, and worker A is still in ${busy.lifecycleState}.`);
  job.process.stdin!.end();
  const { status, stdout } = await job.ended;
  say(`The build prints "${stdout.trim().split('\n').pop()}" and exits with ${status}.`);
  await pass(60);
  const { result, seconds } = fleet.records.at(-1);
  say(`The hook completes with ${result} after ${seconds} s. Worker A is ${busy.lifecycleState}.`);
}

export async function leasesDemo(): Promise<void> {
  console.log('Work leases, on a virtual clock (minutes:seconds)');
  const { deployment, userData, createTable } = deployLeases();
  const aws = await StandIn.start(...HOOK_APIS, cloudFormation, dynamoDb, sts);
  const fleet = new Fleet(aws, deployment);
  const [busy, idle] = [aws.account.launch(), aws.account.launch()];
  const machine = await Machine.start(aws, { id: busy.id, userData, stepped: true });
  aws.account.state(stsState).userId = `AROAEXAMPLE:${busy.id}`;
  try {
    await createTable(aws.account);
    await play(fleet, machine, busy, idle);
  } finally {
    await Promise.all([machine.stop(), fleet.stop()]);
    await aws.stop();
  }
}
