/**
 * The basic example's policy answers one request.
 * Its bundle is found through the template, as Auto Scaling would find it.
 */
import * as fs from 'node:fs';
import { App } from 'aws-cdk-lib';
import { table } from '../../cli/table';
import { outcomeOf, POLICY_APIS } from '../../test/policy/harness';
import type { Instance } from '../../test/stand-in/account';
import { policyRequest } from '../../test/stand-in/request';
import { StandIn } from '../../test/stand-in/server';
import { Deployment } from '../../test/support/deployment';
import { invokeCold } from '../../test/support/function-process';
import { BasicStack } from '../basic/stack';

const [A, B] = ['us-east-1a', 'us-east-1b'];
const cpu = (CPUUtilization?: number) => ({ metrics: { CPUUtilization } });
const FLEET: Array<Partial<Instance>> = [
  { zone: A, ...cpu(2), tags: { keep: 'true' } },
  { zone: A, ...cpu(1), launchTime: Date.now() - 180_000 },
  { zone: A, ...cpu(14), tags: { Keep: '2020-01-31' } },
  { zone: A, ...cpu(71) },
  { zone: A, ...cpu(undefined) },
  { zone: A, market: 'spot', ...cpu(3), tags: { keep: 'yes' } },
  { zone: B, market: 'spot', ...cpu(48) },
  { zone: B, market: 'spot', ...cpu(6) },
  { zone: B, ...cpu(0) },
];

export async function policyDemo(): Promise<void> {
  const deployment = Deployment.of(new BasicStack(new App(), 'Basic'));
  const aws = await StandIn.start(...POLICY_APIS);
  const fleet = FLEET.map((instance) => aws.account.launch(instance));
  const request = policyRequest(fleet, [
    { zone: A, market: 'on-demand', capacity: 1 },
    { zone: A, market: 'spot', capacity: 1 },
  ]);
  const { result, ms, record } = outcomeOf(await invokeCold(deployment.policyFunction(), aws.env, request));
  await aws.stop();
  fs.rmSync(deployment.directory, { recursive: true });

  console.log('The termination policy of examples/basic: spare the tag "keep" and the first ten minutes, then least CPU first');
  console.log(`  Auto Scaling asks ${A} for one On-Demand and one Spot instance.\n`);
  const rows = fleet.map(({ id, zone, market, metrics, tags }) => [
    id,
    zone,
    market,
    metrics.CPUUtilization === undefined ? 'none' : `${metrics.CPUUtilization}%`,
    Object.entries(tags).map((tag) => tag.join('=')).join(' '),
    result.InstanceIDs.includes(id) ? 'GOES' : 'stays',
    record.instances.find((entry: { id: string }) => entry.id === id).reason,
  ]);
  for (const line of table(['instance', 'zone', 'market', { title: 'CPU', align: 'right' }, 'tags', '', 'why'], rows))
    console.log(`  ${line}`);
  console.log(`\n  The answer, after ${ms.toFixed(0)} ms from a cold start: ${JSON.stringify(result)}`);
}
