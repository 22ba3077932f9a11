import { awaitLeases, type LapseWatch } from '../../lambda/leases/drain';
import type { LeaseItem } from '../../src/core/lease-item';

const NOW = 1_800_000_000;
const live = (name: string) => ({ name, until: NOW + 10_000 });

/** Looks at the same item at each of these seconds. */
async function looks(item: LeaseItem, ...seconds: number[]) {
  let state: LapseWatch;
  const outcomes = [];
  for (const second of seconds) {
    const context: any = { now: (NOW + second) * 1000, runId: 'drain', action: {}, errorsInARow: 0 };
    outcomes.push(await awaitLeases(async () => item, state, context));
    state = outcomes.at(-1).state;
  }
  return outcomes;
}

test('a long gap between two looks counts for two minutes, since it may have hidden an outage', async () => {
  const outcomes = await looks({ leases: [{ name: 'job', until: NOW - 1 }] }, 0, 3600, 7200, 7259, 7260);
  expect(outcomes.map(({ status }) => status)).toEqual(['waiting', 'waiting', 'waiting', 'waiting', 'done']);
});

test('an agent that keeps its lease for ten minutes with no job is reported as stalled, and still waited for', async () => {
  const item = (jobs: number) => ({ leases: [live('#agent')], hints: { jobs, names: [], idleSince: NOW } });
  expect((await looks(item(0), 0, 599, 600)).map(({ status, stalled }) => [status, stalled]))
    .toEqual([['waiting', undefined], ['waiting', undefined], ['waiting', true]]);
  expect((await looks(item(1), 0, 600))[1].stalled).toBeUndefined();
});

test.each([
  [[live('#agent')], { jobs: 1, names: ['build-4711'] }, 'leased: build-4711'],
  [[live('#agent'), live('a')], { jobs: 7, names: ['b', 'c', 'd'] }, 'leased: a, b, c and 5 more'],
  [[live('#agent')], { jobs: 0, names: [] }, 'leased: the agent'],
  [[live('a')], { jobs: 1, names: ['given-up'] }, 'leased: a'],
  [[{ name: '#agent', until: NOW }], { jobs: 1, names: ['b'] }, 'lapsed, but may yet be renewed: b'],
  [[], { jobs: 1, names: ['given-up'] }, 'no leases'],
])('leases %j with hints %j are told as "%s"', async (leases, hints, detail) => {
  const [outcome] = await looks({ leases, hints: { ...hints, idleSince: NOW } }, 0);
  expect(outcome).toMatchObject({ status: leases.length > 0 ? 'waiting' : 'done', detail });
});
