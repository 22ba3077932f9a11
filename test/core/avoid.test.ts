import * as fc from 'fast-check';
import { decide } from '../../src/core/decide';
import { answer, AVOID_LEADER as avoid, named, situation, worldsOf } from './worlds';

const LEADER = { leader: 1 };
const ask = (spec, more = {}) => answer({ instances: named(spec), asked: [['a', 1]], avoid, ...more });
const verdicts = (spec) => decide(situation({ instances: named(spec), asked: [['a', 1]], avoid })).verdicts()
  .map(({ verdict, reason }) => `${verdict}: ${reason}`);

describe('an avoided instance', () => {
  test('stays while a worse-ranked one, one in another zone or one that was not offered can go', () => {
    expect(ask({ a1: LEADER, a2: {} })).toEqual(['a2']);
    expect(ask({ a1: LEADER, b1: {} }, { cause: 'INSTANCE_REFRESH' })).toEqual(['b1']);
    expect(ask({ a1: LEADER, b1: { offered: false } }, { protect: [] })).toEqual(['b1']);
  });

  test('stays even if that leaves the answer short', () => {
    expect(ask({ a1: LEADER, a2: {} }, { asked: [['a', 2]] })).toEqual(['a2']);
  });

  test('goes when the rest are protected, but not when it is protected itself', () => {
    expect(ask({ a1: LEADER, a2: { busy: 1 } })).toEqual(['a1']);
    expect(ask({ a1: { ...LEADER, busy: 1 } })).toEqual([]);
  });

  test('never goes in a rebalance', () => expect(ask({ a1: LEADER }, { cause: 'REBALANCE' })).toEqual([]));

  test('stays on scale-in until the group is read, since another member may be able to go', () => {
    expect(ask({ a1: LEADER }, { readGroup: false })).toEqual([]);
    expect(ask({ a1: LEADER }, { readGroup: false, cause: 'INSTANCE_REFRESH' })).toEqual(['a1']);
  });

  test('is like any other for a cause that the rule does not list', () => {
    const onScaleIn = [{ ...avoid[0], causes: ['SCALE_IN'] }];
    expect(ask({ a1: LEADER, a2: {} }, { avoid: onScaleIn, cause: 'INSTANCE_REFRESH' })).toEqual(['a1']);
  });

  test('goes on the word of an earlier call only where one call cannot read everyone', () => {
    const world = situation({ instances: named({ a1: LEADER, a2: { busy: undefined } }), asked: [['a', 1]], avoid });
    const answerIf = (readsInTurns) => decide({ ...world, heldBefore: new Set(['a2']), readsInTurns }).answer;
    expect([answerIf(false), answerIf(true)]).toEqual([[], ['a1']]);
  });

  test('has a verdict and a reason that name the rule', () => {
    expect(verdicts({ a1: LEADER, a2: {} })[0]).toBe('avoided: avoid: tagged leader');
    expect(verdicts({ a1: LEADER, a2: LEADER }))
      .toEqual(['chosen: avoid: tagged leader, but no other instance can go', 'avoided: avoid: tagged leader']);
  });
});

describe('in any situation', () => {
  const rarelyInDoubt = (...values) => fc.constantFrom(...Array(8).fill(values).flat(), 'unavailable', undefined);
  const worlds = worldsOf(8, { busy: rarelyInDoubt(0, 0, 1), leader: rarelyInDoubt(0, 1, 1) })
    .map((world) => ({ ...world, avoid }));
  const isKnown = (fact) => typeof fact === 'number';

  test('an avoided instance is never named while another could be, nor on a doubt', async () => {
    let lastResorts = 0;
    await fc.assert(fc.property(worlds, (world) => {
      const { instances, cause } = world;
      const going = answer(world).map((id) => instances.find((instance) => instance.id === id));
      const asIfProtected = answer({ ...world, avoid: undefined, protect: [{ ...avoid[0], signal: 0 }, ...avoid] });
      expect(going.filter(({ busy, leader }) => busy !== 0 || !isKnown(leader))).toEqual([]);
      if (!going.some(({ leader }) => leader)) return void expect(going.map(({ id }) => id)).toEqual(asIfProtected);

      lastResorts++;
      const inDoubt = instances.filter((i) => i.offered && i.busy !== 1 && !(isKnown(i.busy) && isKnown(i.leader)));
      expect([asIfProtected, inDoubt, cause === 'REBALANCE']).toEqual([[], [], false]);
    }), { seed: 7, numRuns: 2000 });
    expect(lastResorts).toBeGreaterThan(100);
  });

  test('reading only what is pending ends in the answer that reading everything gives', async () => {
    await fc.assert(fc.property(worlds, (world) => {
      const truth = world.instances.map((i) => ({ ...i, busy: i.busy ?? 0, leader: i.leader ?? 0 }));
      const read = new Set();
      const unread = { busy: undefined, leader: undefined };
      const partial = () => ({ ...world, instances: truth.map((i) => (read.has(i.id) ? i : { ...i, ...unread })) });
      for (let next; (next = decide(situation(partial())).pending()[0]);) read.add(next);
      expect(answer(partial())).toEqual(answer({ ...world, instances: truth }));
    }), { seed: 7, numRuns: 1000 });
  });

  test('a refresh always ends, and takes the avoided last', async () => {
    const fleets = worldsOf(12, { busy: fc.constant(0), offered: fc.constant(true), leader: fc.constantFrom(0, 0, 1) });
    const endless = fc.iterator(fc.nat(), { minLength: Infinity });
    await fc.assert(fc.property(fleets, endless, ({ instances, ranked, strictZones, weights }, turns) => {
      let old = instances;
      while (old.length > 0) {
        const { zone, market } = old[turns.next().value % old.length];
        const offered = old.filter((i) => i.market === market && (i.zone === zone || !strictZones));
        const world = { ranked, strictZones, weights, avoid, cause: 'INSTANCE_REFRESH', asked: [[zone, 1, market]] };
        const [id] = answer({ ...world, instances: offered });
        const going = offered.find((instance) => instance.id === id);
        expect(going.leader).toBe(Math.min(...offered.map(({ leader }) => leader)));
        old = old.filter((instance) => instance !== going);
      }
    }), { seed: 7, numRuns: 300 });
  });
});
