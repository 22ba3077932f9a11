import * as fc from 'fast-check';
import { decide } from '../../src/core/decide';
import { answer, named, situation, worlds } from './worlds';

describe('examples', () => {
  test('rows for one pool add up, however the purchase option is spelt', () => {
    expect(
      answer({
        instances: named({ a1: {}, a2: {}, a3: {} }),
        asked: [
          ['a', 1, 'on-demand'],
          ['a', 1, 'OnDemand'],
        ],
      }),
    ).toEqual(['a1', 'a2']);
  });

  test('a shortfall comes from the zone with the most left, ties by name', () => {
    const instances = named({ a1: { busy: 1 }, b1: {}, c1: {}, c2: {} });
    expect([1, 2, 3].map((count) => answer({ instances, asked: [['a', count]] }))).toEqual([
      ['c1'],
      ['b1', 'c1'],
      ['b1', 'c1', 'c2'],
    ]);
  });

  test('offered candidates stand in before other members do', () => {
    const instances = named({ c1: { offered: false }, c2: { offered: false }, a1: { busy: 1 }, b1: {} });
    expect([1, 2].map((count) => answer({ instances, asked: [['a', count]] }))).toEqual([['b1'], ['b1', 'c1']]);
  });

  test.each(['unavailable', undefined])('a candidate whose fact is %s keeps its own share at home, and no more', (busy) => {
    expect(answer({ instances: named({ a1: { busy }, a2: { busy: 1 }, b1: {}, b2: {} }), asked: [['a', 2]] })).toEqual([
      'b1',
    ]);
  });

  test('a sure pick in one pool goes before a tie in another', () => {
    expect(
      answer({
        instances: named({ a1: {}, b1: { rank: 5 }, b2: { rank: 5 } }),
        asked: [
          ['a', 1],
          ['b', 1],
        ],
      }),
    ).toEqual(['a1']);
  });

  test.each([
    ['SCALE_IN', 0],
    ['REBALANCE', 0],
    ['INSTANCE_REFRESH', 1],
    ['MAX_INSTANCE_LIFETIME', 1],
    ['SOMETHING_NEW', 0],
  ])('a protection for scale-in, asked for %s, lets %i go', (cause, count) =>
    expect(
      answer({ instances: named({ a1: { busy: 1 } }), asked: [['a', 1]], cause, causes: ['SCALE_IN'] }),
    ).toHaveLength(count));

  test.each([['missing', 'unavailable', []], [undefined, 'not-examined', ['b1']]])(
    'a member whose purchase option is %s stays, as %s',
    (fact, verdict, pending) => {
      const world = situation({ instances: named({ a1: { busy: 1 }, b1: { offered: false } }), asked: [['a', 1]] });
      const decision = decide({ ...world, spot: new Map(fact ? [['b1', fact]] : []) });
      expect([decision.answer, decision.verdicts()[1].verdict, decision.pending()]).toEqual([[], verdict, pending]);
    },
  );

  const weights = { s: 1, m: 2, l: 4 };
  test.each([
    [1, ['a1']],
    [2, ['a2']],
    [3, ['a2']],
    [4, ['a1']],
    [6, ['a1', 'a2']],
    [9, ['a1', 'a2', 'a3']],
  ])('with weights, %i units take %j', (units, ids) => {
    expect(
      answer({
        instances: named({ a1: { type: 'l' }, a2: { type: 'm' }, a3: { type: 'm' } }),
        asked: [['a', units]],
        weights,
      }),
    ).toEqual(ids);
  });

  test('with live weights, a shortfall moves in units and ties go by id', () => {
    const instances = named({ a1: { busy: 1, weight: 4 }, b3: { weight: 2 }, b2: { weight: 2 }, b1: { weight: 2 } });
    expect(answer({ instances, asked: [['a', 4]], weights: 'live', ranked: false })).toEqual(['b1', 'b2']);
  });

  test('an imported group without weights leaves ties to the fallback policies', () => {
    expect(answer({ instances: named({ a1: {}, a2: {} }), asked: [['a', 1]], weights: 'live', ranked: false })).toEqual(
      ['a1', 'a2'],
    );
  });
});

describe('in any situation', () => {
  const always = (check) => fc.assert(fc.property(worlds, (world) => {
    const ids = decide(situation(world)).answer;
    return check(world, ids.map((id) => world.instances.find((instance) => instance.id === id)));
  }), { seed: 7, numRuns: 1500 });

  test('the answer holds no protected, unread, unknown or repeated id', () => always((_world, going) => {
    expect(going.filter((instance) => instance?.busy !== 0)).toEqual([]);
    expect(new Set(going).size).toBe(going.length);
  }));

  test('no purchase option gives what another was asked for', () => always(({ asked, weights }, going) => {
    for (const option of ['on-demand', 'spot']) {
      const wanted = asked.filter((row) => row[2] === option).reduce((sum, row) => sum + row[1], 0);
      if (wanted === 0 || weights)
        expect(going.filter((instance) => instance.market === option).length).toBeLessThanOrEqual(wanted);
    }
  }));

  test('nothing moves under strict zones or in a rebalance', () => always(({ asked, strictZones, cause }, going) => {
    const moved = going.filter(
      (i) => !asked.some(([its, count, option]) => its === i.zone && option === i.market && count > 0),
    );
    expect(strictZones || cause === 'REBALANCE' ? moved : []).toEqual([]);
  }));

  test('a member that was not offered goes only on scale-in, and never from standby, ill health or scale-in protection', () => always(({ cause }, going) => {
    for (const member of going.filter(({ offered }) => !offered)) {
      expect({ ...member, cause }).toMatchObject({
        state: 'InService',
        healthy: true,
        protectedFromScaleIn: false,
        cause: 'SCALE_IN',
      });
    }
  }));

  test('the budget is never exceeded', () => always(({ maxTerminating = Infinity, readGroup, instances }, going) => {
    const left = maxTerminating - instances.filter(({ state }) => state === 'Terminating:Wait').length;
    expect(going.length).toBeLessThanOrEqual(readGroup || left === Infinity ? Math.max(0, left) : 0);
  }));

  test('somebody goes whenever an asked pool has an eligible candidate and there is no budget', () => always(({ asked, instances, maxTerminating }, going) => {
    const can = instances.some(
      (i) =>
        i.offered
        && i.busy === 0
        && asked.some(([its, count, option]) => its === i.zone && option === i.market && count > 0),
    );
    expect(can && maxTerminating === undefined && going.length === 0).toBe(false);
  }));

  test('the order of the candidates makes no difference', () => always(async (world, going) => {
    const [instances] = await fc.sample(fc.shuffledSubarray(world.instances, { minLength: world.instances.length }), {
      seed: going.length,
      numRuns: 1,
    });
    expect(decide(situation({ ...world, instances, asked: [...world.asked].reverse() })).answer).toEqual(
      going.map(({ id }) => id),
    );
  }));

  test('every candidate has one verdict, and the verdicts agree with the answer', () => always((world, going) => {
    const verdicts = decide(situation(world)).verdicts();
    expect(verdicts.filter(({ offered }) => offered).map(({ id }) => id)).toEqual(
      world.instances.filter(({ offered }) => offered).map(({ id }) => id),
    );
    expect(
      verdicts
        .filter(({ verdict }) => verdict === 'chosen' || verdict === 'tied')
        .map(({ id }) => id)
        .sort(),
    ).toEqual(going.map(({ id }) => id).sort());
  }));

  test('reading only what is pending, one instance at a time, ends in the answer that reading everything gives', () => always((world) => {
    const truth = world.instances.map((instance) => ({ ...instance, busy: instance.busy ?? 0 }));
    const read = new Set();
    const partial = () => ({
      ...world,
      instances: truth.map((instance) => (read.has(instance.id) ? instance : { ...instance, busy: undefined })),
    });
    for (let next; (next = decide(situation(partial())).pending()[0]);) read.add(next);
    expect(answer(partial())).toEqual(answer({ ...world, instances: truth }));
  }));
});
