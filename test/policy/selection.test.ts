import { Duration } from 'aws-cdk-lib';
import { Preference, Protection, Signal } from '../../src';
import { policyRequest } from '../stand-in/request';
import { deployPolicy, useStandIn } from './harness';
import cases from './selection-cases.json';

const aws = useStandIn();

function protection({ tagged, above, limit, youngerThanMinutes, causes }: any) {
  if (tagged) return Protection.tagged(tagged, { causes });
  if (above) return Protection.above(Signal.cpuUtilization(), limit, { causes });
  return Protection.youngerThan(Duration.minutes(youngerThanMinutes), { causes });
}

test.each(cases as any[])(
  '$name',
  async ({ protect, prefer, asked, instances, cause, failing = [], expect: expected }) => {
    const policy = deployPolicy({
      protect: protect?.map(protection),
      prefer: prefer?.map(() => Preference.lowest(Signal.cpuUtilization())),
    });
    const offered = instances.map(({ name, zone, market, cpu, tags = {}, ageMinutes = 600 }) =>
      aws().account.launch({
        id: `i-${name}`,
        zone,
        market,
        tags,
        metrics: { CPUUtilization: cpu },
        launchTime: Date.now() - ageMinutes * 60_000,
      }));
    aws().fault = ({ service }) => (failing.includes(service) ? 'error' : undefined);

    const { ids } = await policy.virtual(aws()).call(policyRequest(offered, asked, cause));

    expect(ids).toEqual(expected.map((name) => `i-${name}`));
  },
);
