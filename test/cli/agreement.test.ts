import { CfnParameter, Duration } from 'aws-cdk-lib';
import * as fc from 'fast-check';
import { Preference, Protection, Signal, TerminationCause, ZoneBalance } from '../../src';
import { CAUSES } from '../../src/core/request';
import { deployPolicy, outcomeOf } from '../policy/harness';
import { GROUP } from '../stand-in/account';
import { install } from './accounts';
import { useAccount } from './harness';

const { aws, json } = useAccount();

/** For each set of rules. Set RUNS for a longer search. */
const NUM_RUNS = Number(process.env.RUNS ?? 6);

const instance = fc.record({
  zone: fc.constantFrom('us-east-1a', 'us-east-1b', 'us-east-1c'),
  market: fc.constantFrom('on-demand' as const, 'on-demand' as const, 'spot' as const),
  hours: fc.constantFrom(0.01, 2, 30),
  cpu: fc.option(fc.constantFrom(0, 5, 40, 90), { nil: undefined }),
  tags: fc.record(
    { Keep: fc.constantFrom('yes', 'no', '2020-01-01'), cost: fc.constantFrom('1', ' 2 ', 'high') },
    { requiredKeys: [] },
  ),
  lifecycleState: fc.oneof({ weight: 7, arbitrary: fc.constant('InService') }, fc.constant('Terminating:Wait')),
  protectedFromScaleIn: fc.nat(7).map((n) => n === 3),
});

/**
 * On a busy machine the function can run out of time, and then it has fewer facts. Auto Scaling would ask again too.
 */
async function askInTime(policy: ReturnType<typeof deployPolicy>, request: unknown) {
  const fn = policy.start(aws());
  try {
    for (let attempt = 1; ; attempt++) {
      const outcome = outcomeOf(await fn.invoke(request));
      if (outcome.record.TimeUsed < 1000 || attempt === 5) return outcome;
    }
  } finally {
    await fn.stop();
  }
}

test.each([
  [
    'a tag that a stack parameter names, age and CPU',
    ({ stack }: any) => ({
      protect: [
        Protection.tagged(new CfnParameter(stack, 'Key', { default: 'keep' }).valueAsString),
        Protection.youngerThan(Duration.minutes(10)),
      ],
      prefer: [Preference.lowest(Signal.cpuUtilization())],
    }),
  ],
  [
    'a limit on CPU for one cause, a numeric tag, strict zones and a budget',
    () => ({
      protect: [
        Protection.above(Signal.cpuUtilization(), 30, {
          causes: [TerminationCause.SCALE_IN],
          maxAge: Duration.hours(24),
        }),
      ],
      prefer: [Preference.highest(Signal.tag('cost', { ifMissing: 0 }))],
      zoneBalance: ZoneBalance.STRICT,
      maxTerminating: 3,
    }),
  ],
])(
  'explain and the synthesized function give the same answer, verdicts and facts under %s',
  async (_, rules) => {
    const policy = deployPolicy(rules);
    const seen = new Set<string>();
    const fleets = fc.array(instance, { minLength: 4, maxLength: 16, size: 'max' });
    const cases = fc.tuple(fleets, fc.constantFrom('SCALE_IN', ...CAUSES), fc.integer({ min: 1, max: 5 }));

    await fc.assert(
      fc.property(cases, async ([fleet, cause, count]) => {
        aws().reset();
        install(aws().account, policy.deployment);
        for (const { hours, cpu, ...rest } of fleet) {
          aws().account.launch({
            ...rest,
            launchTime: Date.now() - hours * 3_600_000,
            metrics: { CPUUtilization: cpu },
          });
        }

        const { answer, request, instances } = await json('explain', GROUP, '--cause', cause, '--count', String(count));
        expect(aws().actions.filter((action) => !/:(Describe|Get|List)/.test(action))).toEqual([]);
        const { result, record } = await askInTime(policy, request);
        expect(answer).toEqual(result.InstanceIDs);
        expect(instances).toHaveLength(fleet.length);
        expect(instances.filter(({ verdict }: any) => verdict !== 'not-offered')).toHaveLength(record.instances.length);
        for (const {
          id,
          verdict,
          reason,
          facts: { age, ...facts },
        } of record.instances) {
          expect(instances.find((row: any) => row.id === id)).toMatchObject({
            verdict,
            reason,
            facts: { ...facts, ...(age && { age: expect.closeTo(age, -2) }) },
          });
          seen.add(verdict);
        }
      }),
      { seed: 5, numRuns: NUM_RUNS, endOnFailure: true },
    );
    expect([...seen]).toEqual(expect.arrayContaining(['chosen', 'protected', 'not-needed']));
  },
  600_000,
);
