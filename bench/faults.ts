/** The long runs: thousands of faulted calls, and a function that stays warm while its fleet turns over. */
import pMap from 'p-map';
import { Preference, Protection, Signal } from 'cdk-scale-in';
import { storm, stormPolicy } from '../test/faults/storm';
import { deployPolicy, outcomeOf, POLICY_APIS } from '../test/policy/harness';
import { policyRequest } from '../test/stand-in/request';
import { StandIn } from '../test/stand-in/server';
import type { Row } from './measure';

async function storms(): Promise<Row> {
  const policy = stormPolicy();
  const results = await pMap(
    Array.from({ length: 32 }, (_, n) => 100 + n),
    (seed) => storm(policy, seed, 24),
    { concurrency: 8 },
  );
  const sum = (field: 'faultedCalls' | 'answered') => results.reduce((total, result) => total + result[field], 0);
  const violations = results.flatMap((result) => result.violations);
  violations.forEach((violation) => console.error(violation));
  return {
    work: `${sum('faultedCalls')} faulted calls`,
    result: `${violations.length} violations, ${sum('answered')} answered, slowest ${Math.max(...results.map(({ slowestMs }) => slowestMs)).toFixed(0)} ms`,
    goal: 'none in 5,000',
    met: violations.length === 0 && sum('faultedCalls') >= 5000,
  };
}

async function soak(): Promise<Row> {
  const aws = await StandIn.start(...POLICY_APIS);
  const fn = deployPolicy({
    protect: [Protection.tagged('keep')],
    prefer: [Preference.lowest(Signal.cpuUtilization())],
  }).start(aws);
  const heaps: number[] = [];
  let launched = 0;
  let wrong = 0;
  for (let call = 1; call <= 10_000; call++) {
    const clockOffset = call * 11_000;
    Object.assign(aws, { calls: [], now: () => Date.now() + clockOffset });
    aws.account.members().slice(0, 10).forEach(({ id }) => aws.account.instances.delete(id));
    while (aws.account.instances.size < 40) {
      aws.account.launch({
        id: `i-${++launched}`,
        tags: launched % 2 ? { keep: 'yes' } : {},
        metrics: { CPUUtilization: launched / 2000 },
      });
    }
    const fleet = aws.account.members();
    const collect = call % 2000 === 0;
    const { ids, heap } = outcomeOf(await fn.invoke(policyRequest(fleet, 1), { clockOffset, collect }));
    wrong += Number(String(ids) !== fleet.find(({ tags }) => !tags.keep)!.id || !await aws.isQuiet());
    if (collect) heaps.push(heap / 2 ** 20);
  }
  await fn.stop();
  await aws.stop();
  return {
    work: `10,000 warm calls, ${launched} instances in turn`,
    result: `${wrong} wrong; heap every 2,000 calls ${heaps.map((heap) => heap.toFixed(1)).join(', ')} MB`,
    goal: 'flat',
    met: wrong === 0 && heaps.at(-1)! < heaps[0] * 1.1,
  };
}

export async function run(): Promise<Row[]> {
  return [await storms(), await soak()];
}
