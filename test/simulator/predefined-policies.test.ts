import { Balance } from '../../src/core/balance';
import { PREDEFINED_POLICIES, terminationOrder } from '../../cli/simulator/model/predefined-policies';
import { pick } from '../../cli/simulator/model/selection';
import { named, run } from './harness';

const NOW = Date.UTC(2025, 0, 6);
const [OLD_CONFIGURATION, CONFIGURATION] = [{ revision: 0 }, { revision: 1 }];
const OTHER_TEMPLATE = { template: 2, revision: 2 };
const [VERSION_1, VERSION_2, VERSION_3] = [3, 4, 5].map((revision) => ({ template: 3, revision }));

/**
 * The order in which instances go.
 * Chance favours the order in which they are written, so no test expects that order by luck.
 */
function order(policies, instances: Record<string, any>, group: any = {}) {
  const types = ['best', 'second', 'third'];
  const settings = { source: VERSION_3, onDemandOrder: types, spotOrder: types, spotInstancePools: 2, ...group };
  const balance = new Balance({ onDemandBaseCapacity: 0, onDemandPercentageAboveBaseCapacity: 100, ...group });
  const all = Object.entries(instances).map(([id, { minutes = 10, ...fields }], luck) => ({
    id,
    zone: 'a',
    market: 'ondemand',
    type: 'best',
    weight: 1,
    source: settings.source,
    launchedAt: NOW - minutes * 60_000,
    luck,
    ...fields,
  }));
  for (const instance of all) balance.add(instance, instance.weight);
  return pick(all, balance.total, balance, terminationOrder(policies, settings, NOW)).map(({ id }) => id).join(' ');
}

describe('Default', () => {
  test('takes a launch configuration, then another template, then the oldest version of the current one', () => {
    expect(order(['Default'], {
      current: { minutes: 59 },
      v2: { source: VERSION_2, minutes: 50 },
      v1: { source: VERSION_1, minutes: 40 },
      other: { source: OTHER_TEMPLATE, minutes: 30 },
      configuration: { source: CONFIGURATION },
    })).toBe('configuration other v1 v2 current');
  });

  test('takes the oldest configuration first in a group that uses launch configurations', () => {
    expect(
      order(['Default'], { current: { minutes: 59 }, old: { source: OLD_CONFIGURATION } }, { source: CONFIGURATION }),
    ).toBe('old current');
  });

  test('then takes the closest to its next billing hour, however old', () => {
    expect(order(['Default'], { oldest: { minutes: 605 }, newest: { minutes: 20 }, closest: { minutes: 118 } })).toBe(
      'closest newest oldest',
    );
  });

  test('settles what is still tied at random', async () => {
    const instances = named({ x: { age: '10m' }, y: { age: '10m' } });
    const runs = await Promise.all(
      [1, 2, 3, 4, 5, 6, 7, 8].map((seed) =>
        run({ seed, duration: '1m', group: { zones: ['a'], desiredCapacity: 1, instances } })),
    );
    expect(new Set(runs.map(({ names }) => names.join()))).toEqual(new Set(['x', 'y']));
  });

  test('puts the allocation strategy ahead of an outdated configuration in a mixed group', () => {
    expect(order(['Default'], { outdated: { source: VERSION_1 }, offStrategy: { type: 'second' } })).toBe(
      'offStrategy outdated',
    );
  });

  test('keeps the ratio of purchase options ahead of all that', () => {
    const instances = {
      od1: { source: VERSION_1 },
      od2: { source: VERSION_2 },
      s1: { market: 'spot', minutes: 50 },
      s2: { market: 'spot', minutes: 40 },
      s3: { market: 'spot' },
    };
    // Half of 4, 3, 2 and 1, rounded up, is 2, 2, 1 and 1 On-Demand.
    expect(order(['Default'], instances, { onDemandPercentageAboveBaseCapacity: 50 })).toBe('s1 s2 od1 s3 od2');
  });

  test('applies when a group lists no policy', () => {
    expect(order([], { current: {}, outdated: { source: VERSION_1 } })).toBe('outdated current');
  });
});

describe('AllocationStrategy', () => {
  test('takes On-Demand instances of the lowest priority first', () => {
    expect(order(['AllocationStrategy'], { best: {}, second: { type: 'second' }, third: { type: 'third' } })).toBe(
      'third second best',
    );
  });

  test('takes Spot instances outside the best pools first, and does not rank those inside', () => {
    const spot = (type, minutes) => ({ market: 'spot', type, minutes });
    expect(
      order(['AllocationStrategy'], { second: spot('second', 30), best: spot('best', 50), outside: spot('third', 1) }),
    ).toBe('outside best second');
  });
});

test('OldestLaunchTemplate takes another template, then the oldest version of the current one, whatever the strategy', () => {
  expect(
    order(['OldestLaunchTemplate'], {
      v3: { type: 'third' },
      v2: { source: VERSION_2 },
      v1: { source: VERSION_1 },
      other: { source: OTHER_TEMPLATE },
    }),
  ).toBe('other v1 v2 v3');
});

test('OldestLaunchConfiguration takes configurations that are not the current one, oldest first', () => {
  const instances = {
    current: { minutes: 59 },
    newer: { source: CONFIGURATION, minutes: 50 },
    older: { source: OLD_CONFIGURATION },
  };
  expect(order(['OldestLaunchConfiguration'], instances, { source: { revision: 2 } })).toBe('older newer current');
  expect(order(['OldestLaunchConfiguration'], instances)).toBe('older newer current');
});

test('OldestLaunchConfiguration leaves launch templates to the next policy', () => {
  expect(
    order(['OldestLaunchConfiguration', 'NewestInstance'], { old: { source: VERSION_1, minutes: 50 }, recent: {} }),
  ).toBe('recent old');
});

test('ClosestToNextInstanceHour goes by the hour alone, outdated or not', () => {
  expect(
    order(['ClosestToNextInstanceHour'], {
      justPaid: { minutes: 61, source: VERSION_1 },
      half: { minutes: 30 },
      nearly: { minutes: 179 },
    }),
  ).toBe('nearly half justPaid');
});

test('NewestInstance and OldestInstance go by launch time', () => {
  const instances = { middle: { minutes: 59, source: VERSION_1 }, old: { minutes: 600 }, young: { minutes: 1 } };
  expect(order(['NewestInstance'], instances)).toBe('young middle old');
  expect(order(['OldestInstance'], instances)).toBe('old middle young');
});

test('a later policy breaks the ties of an earlier one', () => {
  const instances = {
    oldCurrent: { minutes: 900 },
    youngV1: { source: VERSION_1, minutes: 50 },
    oldV1: { source: VERSION_1, minutes: 65 },
  };
  expect(order(['OldestLaunchTemplate', 'OldestInstance'], instances)).toBe('oldV1 youngV1 oldCurrent');
});

test.each(PREDEFINED_POLICIES)('%s is applied only in the fullest zone', (policy) => {
  const instances = {
    oldest: { zone: 'a', minutes: 659, source: OLD_CONFIGURATION, type: 'third' },
    newest: { zone: 'b', minutes: 1 },
    c1: { zone: 'c' },
    c2: { zone: 'c' },
  };
  expect(order([policy], instances)).toMatch(/^c/);
});

test('with balanced zones, a policy is applied across them all', () => {
  const instances = {
    a1: { zone: 'a', minutes: 3 },
    a2: { zone: 'a', minutes: 4 },
    b1: { zone: 'b', minutes: 8 },
    b2: { zone: 'b', minutes: 9 },
  };
  expect(order(['OldestInstance'], instances)).toBe('b2 a2 b1 a1');
});
