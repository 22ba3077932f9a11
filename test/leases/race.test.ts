import { runRaces, SITUATIONS } from './race/race';

test('in 200 interleavings no job is lost and no instance waits for ever', async () => {
  const { violations, seen } = await runRaces(200);
  expect(violations).toEqual([]);
  expect(Object.keys(seen).sort()).toEqual(SITUATIONS);
});
