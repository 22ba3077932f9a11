/**
 * Drives the synthesized policy through seeded mixes of faults on a fleet that keeps changing.
 * The tests run a slice, the benchmark all of it.
 */
import { Duration } from 'aws-cdk-lib';
import { uniformInt } from 'pure-rand/distribution/uniformInt';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';
import { Preference, Protection, Signal, WorkLeases } from '../../src';
import { parseSettings } from '../../src/core/settings-variables';
import { deployPolicy, outcomeOf, POLICY_APIS } from '../policy/harness';
import type { Instance } from '../stand-in/account';
import { cloudWatchState } from '../stand-in/cloudwatch';
import { createLeaseTable, dynamoDb, dynamoDbState, setLease } from '../stand-in/dynamodb';
import { ec2State } from '../stand-in/ec2';
import { policyRequest } from '../stand-in/request';
import { StandIn, type Fault } from '../stand-in/server';

const QUICK: Fault[] = ['error', 'denied', 'reset', 'half', 20];
const SLOW: Fault[] = ['throttle', 'hang', 'stall'];
const SECOND = 1000;

export const stormPolicy = () => deployPolicy(({ stack, autoScalingGroup }) => ({
  protect: [
    Protection.tagged('keep'),
    Protection.youngerThan(Duration.minutes(10)),
    Protection.above(Signal.metric({ metricNamespace: 'App', metricName: 'Jobs', ifMissing: 0 }), 0),
    Protection.leased(new WorkLeases(stack, 'Leases', { autoScalingGroup })),
  ],
  prefer: [Preference.lowest(Signal.cpuUtilization())],
}));

export interface StormResult {
  faultedCalls: number;
  /** Faulted calls that still named somebody. */
  answered: number;
  slowestMs: number;
  /** Each broken promise, with its seed. A call that throws rejects the whole storm. */
  violations: string[];
}

export async function storm(
  policy: ReturnType<typeof stormPolicy>,
  seed: number,
  rounds: number,
): Promise<StormResult> {
  const generator = xoroshiro128plus(seed);
  const below = (limit: number) => uniformInt(generator, 0, limit - 1);
  const pick = <Item>(items: Item[]) => items[below(items.length)];
  const aws = await StandIn.start(...POLICY_APIS, dynamoDb);
  const { account } = aws;
  const { table } = parseSettings<any>(policy.fn.environment).signals.find(({ kind }: any) => kind === 'leases');
  await createLeaseTable(account, table);
  const fn = policy.start(aws);
  const result: StormResult = { faultedCalls: 0, answered: 0, slowestMs: 0, violations: [] };
  let clockOffset = 0;
  aws.now = () => Date.now() + clockOffset;

  // Each instance is held in one way for all its life, or not at all, and no two have the same CPU.
  const held = new Set<string>();
  let launched = 0;
  const launch = async (): Promise<Instance> => {
    const hold = below(8);
    const instance = account.launch({
      id: `i-${(++launched).toString(16).padStart(17, '0')}`,
      zone: pick(['a', 'b']),
      tags: hold === 0 ? { keep: 'yes' } : {},
      launchTime: Date.now() + (hold === 1 ? 1 : -1) * 1e10,
      metrics: { CPUUtilization: ((launched * 7919) % 100_003) / 1001, Jobs: hold === 2 ? 1 : undefined },
    });
    if (hold === 3) await setLease(account, table, instance.id, 'job', Date.now() + 1e10);
    if (hold <= 3) held.add(instance.id);
    return instance;
  };
  for (let n = 0; n < 30; n++) await launch();

  for (let round = 0; round < rounds; round++) {
    const blame = (problem: string) => result.violations.push(`seed ${seed}, round ${round}: ${problem}`);
    const faults = below(4) === 0 ? [...QUICK, ...SLOW] : QUICK;
    // In the tests time passes slowly, so that a busy machine makes no difference. A hang would then take too long.
    const pace = fn.defaults.slowdown && faults !== QUICK ? { slowdown: 0.3 } : {};
    const percent = pick([5, 20, 50]);
    const strikes = () => below(100) < percent;
    account.state(ec2State).pageSize = pick([7, 1000]);
    Object.assign(account.state(cloudWatchState), {
      pageSize: pick([11, 500]),
      status: () => (strikes() ? pick(['PartialData', 'InternalError']) : undefined),
    });
    account.state(dynamoDbState).unprocessed = (keys) => keys.filter(strikes);
    aws.fault = ({ input }) => {
      // The stand-in forgets a departed instance's datapoints, which CloudWatch does not, so one that they hold stays.
      const mayLeave = account.members().filter(({ metrics }) => !metrics.Jobs);
      if (input.NextToken && mayLeave.length > 20 && strikes()) account.instances.delete(pick(mayLeave).id);
      return strikes() ? pick(faults) : undefined;
    };

    for (let call = 0; call < 3; call++) {
      clockOffset += pick([11, 11, 400, 3600, -3600]) * SECOND;
      const members = account.members();
      const offered = below(2) ? members : members.filter(({ zone }) => zone === 'a');
      const request = policyRequest(offered, [{ zone: 'a', capacity: pick([1, 3, 12]) }]);
      const overlapping = Array.from({ length: pick([1, 2, 4]) }, () => fn.invoke(request, { clockOffset, ...pace }));
      for (const {
        result: { InstanceIDs: ids },
        ms,
      } of await Promise.all(overlapping)) {
        result.faultedCalls++;
        result.answered += Number(ids.length > 0);
        result.slowestMs = Math.max(result.slowestMs, ms);
        const wrong = ids.filter(
          (id: string, place: number) =>
            held.has(id) || ids.indexOf(id) < place || !members.some((member) => member.id === id),
        );
        if (wrong.length > 0) blame(`named ${wrong}`);
      }
    }

    aws.fault = () => undefined;
    account.state(cloudWatchState).status = () => undefined;
    account.state(dynamoDbState).unprocessed = () => [];
    account.instances.delete(pick(account.members()).id);
    while (account.instances.size < 30) await launch();
    clockOffset += 11 * SECOND;
    const best = account
      .members()
      .filter(({ id }) => !held.has(id))
      .sort((a, b) => a.metrics.CPUUtilization! - b.metrics.CPUUtilization!)[0];
    const { ids } = outcomeOf(
      await fn.invoke(policyRequest(account.members(), [{ zone: best.zone, capacity: 1 }]), { clockOffset }),
    );
    if (String(ids) !== best.id) blame(`the first call after the faults named [${ids}], not ${best.id}`);
    if (!(await aws.isQuiet())) blame(`${aws.open} requests outlived their call`);
  }
  await fn.stop();
  await aws.stop();
  return result;
}
