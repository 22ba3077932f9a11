import { CfnParameter, Duration } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import * as fc from 'fast-check';
import {
  CustomTerminationPolicy,
  Preference,
  Protection,
  Signal,
  TerminationCause,
  WorkLeases,
  ZoneBalance,
} from '../../src';
import { Balance } from '../../src/core/balance';
import { eventOf, likelyRequest } from '../../src/core/likely-request';
import { PolicyTester, PurchaseOption } from '../../src/testing';
import { outcomeOf, useStandIn } from '../policy/harness';
import { GROUP, groupArn } from '../stand-in/account';
import { cloudWatchState } from '../stand-in/cloudwatch';
import { createLeaseTable, dynamoDb, setLease } from '../stand-in/dynamodb';
import { ecs as ecsApi, ecsState } from '../stand-in/ecs';
import { stackWithGroup } from '../support/app';
import { Deployment } from '../support/deployment';
import { FunctionProcess } from '../support/function-process';

const [A, B] = ['us-east-1a', 'us-east-1b'];
const CPU = Signal.cpuUtilization();
const HOURS_2 = Duration.hours(2);

function policyWith(rules: any, fleet = stackWithGroup()) {
  const props = typeof rules === 'function' ? rules(fleet) : rules;
  return new CustomTerminationPolicy(fleet.stack, 'Policy', { autoScalingGroup: fleet.autoScalingGroup, ...props });
}
const testerOf = (rules: any, fleet?: any) => PolicyTester.of(policyWith(rules, fleet));
const instance = (instanceId: string, more = {}) => ({ instanceId, availabilityZone: A, ...more });
const reads = (signal: Signal, value: number) => ({ signals: [{ signal, value }] });

describe('PolicyTester', () => {
  const tester = testerOf({
    protect: [Protection.tagged('keep'), Protection.youngerThan(Duration.minutes(10))],
    avoid: [Protection.tagged('leader')],
    prefer: [Preference.lowest(Signal.cpuUtilization())],
  });
  const aged = (id: string, more = {}) => instance(id, { age: HOURS_2, ...more });

  test('gives who goes, and a verdict with its reason for every instance', () => {
    expect(tester.decide({
      instances: [
        aged('kept', { tags: { Keep: 'true' } }),
        aged('new', { age: Duration.minutes(1) }),
        aged('leader', { tags: { leader: 'yes' }, ...reads(CPU, 0) }),
        aged('busy', reads(CPU, 80)),
        aged('idle', reads(CPU, 3)),
        aged('unread', { unavailableSignals: [Signal.tag('keep')] }),
        aged('shielded', { protectedFromScaleIn: true }),
        aged('elsewhere', { availabilityZone: B }),
      ],
    })).toEqual({
      chosen: ['idle'],
      verdicts: [
        { instanceId: 'kept', verdict: 'protected', reason: 'tagged keep' },
        { instanceId: 'new', verdict: 'protected', reason: 'younger than 600 s' },
        { instanceId: 'leader', verdict: 'avoided', reason: 'avoid: tagged leader' },
        { instanceId: 'busy', verdict: 'not-needed', reason: 'may go, but is not needed now' },
        { instanceId: 'idle', verdict: 'chosen', reason: 'best-ranked of those that may go' },
        { instanceId: 'unread', verdict: 'unavailable', reason: 'tagged keep: could not be read' },
        { instanceId: 'shielded', verdict: 'not-offered', reason: 'protected from scale-in' },
        { instanceId: 'elsewhere', verdict: 'not-offered', reason: 'Auto Scaling asks for others first' },
      ],
    });
  });

  test('lists all that tie', () => {
    expect(tester.decide({ instances: [aged('a'), aged('b')] }).chosen).toEqual(['a', 'b']);
  });

  test('asks equally full zones in the order of their names, unless it is given a zone', () => {
    const instances = [aged('b', { availabilityZone: B }), aged('a')];
    expect(tester.decide({ instances }).chosen).toEqual(['a']);
    expect(tester.decide({ instances, availabilityZone: B }).chosen).toEqual(['b']);
  });

  test('lets an avoided instance go when no other can, but not in a rebalance', () => {
    const instances = [aged('leader', { tags: { leader: 'yes' } })];
    expect(tester.decide({ instances }).chosen).toEqual(['leader']);
    expect(tester.decide({ instances, cause: TerminationCause.REBALANCE }).chosen).toEqual([]);
  });

  test('reads windows and expiring tags at the time that it is given', () => {
    const hours = testerOf({
      protect: [
        Protection.during({ start: '09:00', end: '17:00', timeZone: 'Europe/Paris' }),
        Protection.tagged('keep'),
      ],
    });
    const instances = [instance('a', { tags: { keep: '2030-01-07T20:00Z' } })];
    expect(
      ['08:30Z', '19:00Z', '22:00+01:00'].map(
        (time) => hours.decide({ instances, at: `2030-01-07T${time}` }).verdicts[0].reason,
      ),
    ).toEqual([expect.stringMatching(/^during/), 'tagged keep', 'nothing protects it']);
  });

  test('follows the weights and the purchase ratio that the group declares', () => {
    const { stack, vpc } = stackWithGroup();
    const autoScalingGroup = new autoscaling.AutoScalingGroup(stack, 'Mixed', {
      vpc,
      mixedInstancesPolicy: {
        launchTemplate: new ec2.LaunchTemplate(stack, 'Template', {
          machineImage: ec2.MachineImage.latestAmazonLinux2023(),
        }),
        instancesDistribution: { onDemandPercentageAboveBaseCapacity: 0 },
        launchTemplateOverrides: [['m7g.large', 1] as const, ['m7g.xlarge', 2] as const].map(
          ([type, weightedCapacity]) => ({ instanceType: new ec2.InstanceType(type), weightedCapacity }),
        ),
      },
    });
    const mixed = testerOf({}, { stack, autoScalingGroup });
    const instances = [
      instance('spot', { instanceType: 'm7g.large', purchaseOption: PurchaseOption.SPOT, ...reads(CPU, 0) }),
      instance('heavy', { instanceType: 'm7g.xlarge', ...reads(CPU, 1) }),
      instance('light', { instanceType: 'm7g.large', ...reads(CPU, 2) }),
    ];
    expect([1, 2].map((terminate) => mixed.decide({ instances, terminate }).chosen)).toEqual([['light'], ['heavy']]);
    expect(() => mixed.decide({ instances: [instance('a')] })).toThrow(
      /instance a needs an instanceType among m7g.large/,
    );
  });

  test('leaves ties open on an imported group, unless instances are given weights', () => {
    const { stack } = stackWithGroup();
    const autoScalingGroup = autoscaling.AutoScalingGroup.fromAutoScalingGroupName(stack, 'Imported', 'workers');
    const imported = testerOf({ attach: false }, { stack, autoScalingGroup });
    expect(imported.decide({ instances: [instance('a'), instance('b')] }).chosen).toEqual(['a', 'b']);
    expect(imported.decide({ instances: [instance('a', { weight: 2 }), instance('b', { weight: 1 })] }).chosen).toEqual(
      ['b'],
    );
  });

  test('changes nothing in the template, even with signals that no rule reads', () => {
    const templates = [false, true].map((isTested) => {
      const fleet = stackWithGroup();
      const { stack, vpc, autoScalingGroup } = fleet;
      const leases = new WorkLeases(stack, 'Leases', { autoScalingGroup });
      const cluster = new ecs.Cluster(stack, 'Cluster', { vpc });
      const fn = lambda.Function.fromFunctionName(stack, 'Busy', 'busy');
      const policy = policyWith({ vpc, protect: [Protection.above(Signal.http({ port: 80, path: '/' }), 0)] }, fleet);
      const ask = (signal: Signal) => PolicyTester.of(policy).decide({ instances: [instance('a', reads(signal, 0))] });
      const unread = [
        Signal.http({ port: 81, path: '/' }),
        Signal.leases(leases),
        Signal.idleTime(leases),
        Signal.ecsTasks(cluster),
        Signal.fromFunction(fn),
        CPU,
        Signal.age(),
        Signal.tag('cost'),
      ];
      if (isTested) {
        expect(ask(Signal.http({ port: 80, path: '/' })).chosen).toEqual(['a']);
        for (const signal of unread) expect(() => ask(signal)).toThrow('which no rule reads');
      }
      return Template.fromStack(stack).toJSON();
    });
    expect(templates[1]).toEqual(templates[0]);
  });

  test.each<[any, RegExp]>([
    [{ instances: [instance('a')] }, /a rule reads the age, and instance a has none/],
    [
      { instances: [aged('a', reads(Signal.tag('cost'), 1))] },
      /signal tag cost, which no rule reads. The rules read tagged keep/,
    ],
    [
      { instances: [aged('a', reads(Signal.cpuUtilization({ statistic: 'Maximum' }), 1))] },
      /CPUUtilization.*another statistic/,
    ],
    [{ instances: [aged('a', { ...reads(CPU, 1), unavailableSignals: [CPU] })] }, /given CPUUtilization twice/],
    [{ instances: [aged('a', reads(Signal.age(), 1))] }, /given age twice/],
    [{ instances: [aged('a', reads(CPU, NaN))] }, /must be a finite number/],
    [{ instances: [aged('a', { weight: 2 })] }, /the group has no weights/],
    [{ instances: [aged('a'), aged('a')] }, /two instances have the id a/],
    [{ instances: [] }, /instances is empty/],
    [{ instances: [aged('a')], terminate: 0 }, /terminate is 0/],
    [{ instances: [aged('a')], availabilityZone: B }, /us-east-1b", where there is no instance/],
    [{ instances: [aged('a')], at: '2030-01-07T09:30' }, /with an offset/],
    [{ instances: [aged('a')], at: '2030-02-30T09:30Z' }, /ISO 8601/],
  ])('refuses a mistake in the test, and names it (%#)', (options, message) => {
    expect(() => tester.decide(options)).toThrow(message);
  });

  const number = ({ stack }: any) => new CfnParameter(stack, 'Limit', { type: 'Number' }).valueAsNumber;
  test.each<[(fleet: any) => object, RegExp]>([
    [({ stack }) => ({ handler: lambda.Function.fromFunctionName(stack, 'Own', 'own:live') }), /your own handler/],
    [(fleet) => ({ protect: [Protection.above(CPU, number(fleet))] }), /limit of the rule on CPUUtilization is a deploy-time/],
    [(fleet) => ({ avoid: [Protection.youngerThan(Duration.seconds(number(fleet)))] }), /limit of the rule on age/],
    [(fleet) => ({ maxTerminating: number(fleet) }), /maxTerminating is a deploy-time/],
    [({ stack }) => ({ protect: [Protection.tagged(new CfnParameter(stack, 'Key').valueAsString)] }), /the key of/],
  ])('refuses a policy that it cannot run, and says why (%#)', (rules, message) => {
    const policy = policyWith(rules);
    expect(() => PolicyTester.of(policy)).toThrow(message);
  });
});

describe('PolicyTester and the synthesized function agree', () => {
  const aws = useStandIn(dynamoDb, ecsApi);
  /** For each set of rules. Set RUNS for a longer search. */
  const NUM_RUNS = Number(process.env.RUNS ?? 30);

  const member = fc.record({
    zone: fc.constantFrom(A, B, 'us-east-1c'),
    isSpot: fc.nat(3).map((n) => n === 2),
    hours: fc.constantFrom(0.01, 2, 30),
    cpu: fc.constantFrom<any>(0, 5, 40, 90, undefined, 'unavailable'),
    jobs: fc.constantFrom(undefined, undefined, undefined, 1, 2),
    tasks: fc.constantFrom(undefined, 0, 0, 1),
    tags: fc.constantFrom<any>(
      {},
      {},
      { cost: '1' },
      { cost: ' 2 ', Keep: 'no' },
      { cost: 'high', Keep: '2020-01-01' },
      { Keep: 'yes' },
      { leader: 'true' },
      { leader: 'true', Keep: 'yes' },
    ),
    draining: fc.nat(9).map((n) => n === 4),
    protectedFromScaleIn: fc.nat(9).map((n) => n === 4),
  });
  const cases = fc.record({
    fleet: fc.array(member, { minLength: 1, maxLength: 14, size: 'max' }),
    cause: fc.constantFrom(TerminationCause.SCALE_IN, ...Object.values(TerminationCause)),
    terminate: fc.integer({ min: 1, max: 4 }),
  });

  test.each<[string, (signals: any) => object, string[], string]>([
    ['tags, age, avoid and CPU', () => ({
      protect: [Protection.tagged('keep'), Protection.youngerThan(Duration.minutes(10))],
      avoid: [Protection.tagged('leader')],
      prefer: [Preference.lowest(CPU)],
    }), ['cpu'], 'avoided'],
    ['a limit for one cause, a numeric tag, strict zones and a budget', () => ({
      protect: [Protection.above(CPU, 30, { causes: [TerminationCause.SCALE_IN], maxAge: Duration.hours(24) })],
      prefer: [Preference.highest(Signal.tag('cost', { ifMissing: 0 }))],
      zoneBalance: ZoneBalance.STRICT,
      maxTerminating: 2,
    }), ['cpu'], 'over-budget'],
    ['leases and ECS tasks', ({ jobs, tasks }) => ({
      protect: [Protection.above(jobs, 1)],
      prefer: [Preference.lowest(tasks), Preference.lowest(jobs)],
    }), ['jobs', 'tasks'], 'tied'],
  ])('under %s', async (_, rules, read, rareVerdict) => {
    const group = stackWithGroup();
    const { stack, autoScalingGroup, vpc } = group;
    const leases = new WorkLeases(stack, 'Leases', { autoScalingGroup });
    const cluster = ecs.Cluster.fromClusterAttributes(stack, 'Cluster', { clusterName: 'workers', vpc });
    const signals: any = { cpu: Signal.cpuUtilization(), jobs: Signal.leases(leases), tasks: Signal.ecsTasks(cluster) };
    const tester = testerOf(rules(signals), group);
    const deployment = Deployment.of(stack);
    const table = deployment.id('AWS::DynamoDB::Table');
    const fn = new FunctionProcess(deployment.policyFunction(), aws().env);
    const seen = new Set<string>();
    let launched = 0;
    aws().enforceRates = false;
    const { account } = aws();
    await createLeaseTable(account, table);
    account.state(cloudWatchState).status = ({ Dimensions: [{ Value }] }) =>
      (account.instances.get(Value)!.metrics.CPUUtilization as any === 'unavailable' ? 'InternalError' : undefined);

    /** Ids are never reused, so that nothing a warm function remembers applies. */
    async function launch({ zone, isSpot, hours, cpu, jobs = 0, tasks, tags, draining, protectedFromScaleIn }: any) {
      const { id } = account.launch({
        id: `i-${String(++launched).padStart(17, '0')}`,
        zone,
        tags,
        protectedFromScaleIn,
        market: isSpot ? 'spot' : 'on-demand',
        launchTime: Date.now() - hours * 3_600_000,
        lifecycleState: draining ? 'Terminating:Wait' : 'InService',
        metrics: { CPUUtilization: cpu },
      });
      for (let job = 0; job < jobs; job++) await setLease(account, table, id, `job-${job}`);
      if (tasks !== undefined) account.state(ecsState).register(id, ...Array(tasks).fill('web'));
      return id;
    }

    await fc.assert(fc.property(cases, async ({ fleet, cause, terminate }) => {
      account.instances.clear();
      account.state(ecsState).hosts.clear();
      const members = [];
      for (const one of fleet) {
        members.push({ ...one, id: await launch(one), type: '', market: one.isSpot ? 'spot' : 'ondemand', weight: 1 });
      }

      const { chosen, verdicts } = tester.decide({
        cause,
        terminate,
        instances: members.map(({ id, zone, isSpot, hours, tags, draining, protectedFromScaleIn, ...values }: any) => ({
          instanceId: id,
          availabilityZone: zone,
          purchaseOption: isSpot ? PurchaseOption.SPOT : undefined,
          age: Duration.seconds(hours * 3600),
          tags,
          draining,
          protectedFromScaleIn,
          signals: read.filter((name) => typeof values[name] === 'number')
            .map((name) => ({ signal: signals[name], value: values[name] })),
          unavailableSignals: read.filter((name) => values[name] === 'unavailable').map((name) => signals[name]),
        })),
      });

      const inService = members.filter(({ draining }) => !draining);
      const available = inService.filter(({ protectedFromScaleIn }) => !protectedFromScaleIn);
      const balance = Balance.of({}, inService);
      const request = likelyRequest({ groupName: GROUP, cause, capacity: terminate, available, balance });
      // On a busy machine the function can run out of time, and then it has fewer facts. Auto Scaling asks again too.
      let outcome;
      for (let attempt = 0; attempt < 5 && !(outcome?.record.TimeUsed < 600); attempt++) {
        outcome = outcomeOf(await fn.invoke(eventOf(request, groupArn(GROUP))));
      }
      expect(chosen).toEqual(outcome!.result.InstanceIDs);
      for (const { id, verdict, reason } of outcome!.record.instances.filter(
        (one: any) => one.verdict !== 'not-examined',
      )) {
        expect(verdicts).toContainEqual({ instanceId: id, verdict, reason });
        seen.add(verdict);
      }
    }), { seed: 15, numRuns: NUM_RUNS, endOnFailure: true }).finally(() => fn.stop());
    expect([...seen]).toEqual(expect.arrayContaining(['chosen', 'protected', 'not-needed', rareVerdict]));
  }, 600_000);
});
