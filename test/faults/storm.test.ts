import { storm, stormPolicy } from './storm';

test('under faults no call throws or names a held instance, the next clean call is exact, and no request outlives its call', async () => {
  const policy = stormPolicy();
  const results = await Promise.all([1, 2, 3].map((seed) => storm(policy, seed, 5)));
  expect(results.flatMap(({ violations }) => violations)).toEqual([]);
  // A function that answered nobody would keep every promise but this one.
  expect(results.filter(({ answered }) => answered > 0)).toHaveLength(3);
});
