import fc from 'fast-check';
import { claim } from '../../lambda/hooks/claims';
import { beginTransition, endAction, lifecycleState, openActions } from '../stand-in/lifecycle';
import { lifecycleEvent, spotWarningEvent } from './events';
import { lengthOf } from './harness';
import { MemoryFleet } from './memory';

const stepsNamed = (...names: string[]) => names.map((arn) => ({ kind: 'invoke', arn } as const));

const pass = fc.record({
  /** When each copy of the event arrives. Those at a minute meet the sweep. */
  deliveries: fc.array(fc.oneof(fc.constantFrom(0, 60), fc.nat(900)), { maxLength: 3 }),
  work: fc.nat(150),
  endedByHandAfter: fc.oneof({ arbitrary: fc.constant(undefined), weight: 5 }, fc.nat(100)),
});

const life = fc.record({
  passes: fc.array(pass, { minLength: 8, maxLength: 8 }),
  warmRounds: fc.nat(2),
  /** Seconds before the last drain at which a Spot warning comes, if one does. */
  warnedBefore: fc.option(fc.integer({ min: -30, max: 100 }), { freq: 2, nil: undefined }),
});

const scenario = fc.record({
  lives: fc.array(life, { minLength: 1, maxLength: 2 }),
  /** Another team's terminate hook holds each instance for this long. */
  otherHook: fc.constantFrom(0, 400),
  faultRate: fc.constantFrom(0, 0.02, 0.05),
  seed: fc.integer(),
});

async function play({ lives, otherHook, faultRate, seed }: any) {
  const dice = fc.sample(fc.noBias(fc.nat(999)), { seed, numRuns: 997 });
  let rolls = 0;
  const roll = () => dice[rolls++ % dice.length] / 1000;
  const fleet = new MemoryFleet({ latency: () => Math.floor(roll() * 4) / 4, fails: () => roll() < faultRate });
  const { world, time } = fleet;
  const { hooks } = world.account.state(lifecycleState);

  /** The pass that each instance is on, or is about to begin after a warning. */
  const current = new Map<string, any>();
  const keyOf = (transition: string, id: string, { destination }: any) => [transition, id, destination === 'WarmPool'].join();
  const passes: any[] = [];
  const runs = new Map<string, { pass: any; startedAt: number }>();
  for (const transition of ['launch', 'terminate'] as const) {
    fleet.addHook(transition, { steps: stepsNamed('first', 'second'), timeout: 1800, onFailure: 'CONTINUE' }, async ({ arn }: any, _, { action, runId }) => {
      if (!runs.has(runId)) {
        runs.set(runId, { pass: current.get(keyOf(transition, action.instanceId, action)), startedAt: time.now });
        runs.get(runId)!.pass.begun.push(arn);
      }
      const { pass, startedAt } = runs.get(runId)!;
      if (time.now - startedAt < pass.work * 1000) return { status: 'waiting', detail: '' };
      pass.finished.add(arn);
      return { status: 'done' };
    });
  }
  if (otherHook) hooks.push({ ...hooks[1], LifecycleHookName: 'theirs', HeartbeatTimeout: otherHook });
  fleet.sweepEachMinute();

  let alive = lives.length;
  const live = async ({ passes: plans, warmRounds, warnedBefore }: any) => {
    const instance = world.account.launch({ market: warnedBefore === undefined ? 'on-demand' : 'spot' });
    const go = async (transition: any, route: object, warning?: number) => {
      const pass = { ...plans[passes.filter((one) => one.instance === instance).length], instance, warning, begun: [], finished: new Set() };
      passes.push(pass);
      current.set(keyOf(transition, instance.id, route), pass);
      if (warning !== undefined) {
        fleet.after(Math.max(0, -warning), () => fleet.send(spotWarningEvent(instance.id, time.now)));
        await fleet.sleep(Math.max(0, warning));
        fleet.after(120 - warning, () => Object.assign(instance, { state: 'terminated' }));
      }
      const action = pass.action = beginTransition(world, instance, transition, route)[0];
      for (const delay of pass.deliveries) fleet.after(delay, () => fleet.send(lifecycleEvent(action)));
      if (pass.endedByHandAfter !== undefined) fleet.after(pass.endedByHandAfter, () => action.result ?? endAction(world, action, 'CONTINUE'));
      while (openActions(world).some((open) => open.instance === instance)) await fleet.sleep(5);
      // An instance can leave the pool at once, but then serves for some minutes.
      if (instance.lifecycleState === 'InService') await fleet.sleep(300);
    };
    if (warmRounds > 0) await go('launch', { origin: 'EC2', destination: 'WarmPool' });
    await go('launch', { destination: 'AutoScalingGroup' });
    for (let round = 0; round < warmRounds; round++) {
      await go('terminate', { origin: 'AutoScalingGroup', destination: 'WarmPool' });
      await go('launch', { origin: 'WarmPool', destination: 'AutoScalingGroup' });
    }
    await go('terminate', { origin: 'AutoScalingGroup', destination: 'EC2' }, warnedBefore);
    await fleet.sleep(900);
    alive--;
  };
  for (const one of lives) fleet.after(0, () => live(one));
  await time.run(24 * 3600, () => alive === 0);
  return { alive, passes, executions: fleet.executions };
}

test('whatever events are lost, repeated or late, and whatever calls fail, steps run once for each action and nobody waits for ever', async () => {
  await fc.assert(fc.asyncProperty(scenario, async (given) => {
    const { alive, passes, executions } = await play(given);
    expect(alive).toBe(0);
    expect(executions.filter(({ status }) => status !== 'SUCCEEDED')).toEqual([]);
    for (const { action, begun, finished, work, warning } of passes) {
      expect(begun).toEqual(['first', 'second'].slice(0, begun.length));
      expect(action.endedBy).not.toBe('timeout');
      if (given.faultRate === 0) expect(lengthOf(action)).toBeLessThan(2 * work + 150);
      if (action.endedBy === 'completion' && warning === undefined) expect([...finished]).toEqual(['first', 'second']);
    }
  }), { seed: Number(process.env.RACE_SEED ?? 1), numRuns: Number(process.env.RACE_RUNS ?? 60), endOnFailure: true });
}, 3_600_000);

test('48 hours fit in the history limit, with an eager step on Spot, one invocation in twenty failing, and a completion that never works', async () => {
  let turns = 0;
  const fleet = new MemoryFleet({ latency: () => 0, fails: (call) => call === 'complete' || (call === 'turn' && ++turns % 40 === 0) });
  const plan = { steps: stepsNamed('first', 'second', 'third'), timeout: 48 * 3600, onFailure: 'CONTINUE' } as const;
  const lastCalls: Record<string, number> = {};
  fleet.addHook('terminate', plan, async ({ arn }: any, _, { now }) => {
    lastCalls[arn] = (now - action.startedAt) / 60_000;
    return { status: 'waiting', detail: '', retryAfter: 1 };
  });
  const [action] = beginTransition(fleet.world, fleet.world.account.launch({ market: 'spot' }), 'terminate');
  fleet.after(0, () => fleet.send(lifecycleEvent(action)));
  await fleet.time.run(49 * 3600);

  expect(Object.values(lastCalls).map((minutes) => 48 * 60 - Math.floor(minutes))).toEqual([15, 10, 5]);
  expect(lengthOf(action)).toBe(48 * 3600);
  expect(fleet.executions).toMatchObject([{ status: 'SUCCEEDED' }]);
  expect(fleet.executions[0].historyEvents).toBeLessThan(22_000);
});

test('a claim takes few calls, however many passes the instance has made', async () => {
  const started: string[] = [];
  let calls = 0;
  const exists = (name: string) => ++calls > 0 && Number(name.split('-').pop()) <= 1000;
  const executions: any = {
    start: async (name: string) => !exists(name) && started.push(name) > 0,
    find: async (name: string) => (exists(name) ? { claim: {} } : undefined),
  };
  await claim(executions, { action: { instanceId: 'i-1' } as any, startedAt: 0 }, false);
  expect(started).toEqual(['i-1-1001']);
  expect(calls).toBeLessThan(25);
});
