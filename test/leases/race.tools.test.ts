import { runRaces, SITUATIONS } from './race/race';
import { recordClient } from './recording';

test('in 10,000 interleavings of what the real AWS CLI sends, no job is lost and no instance waits for ever', async () => {
  const { violations, seen } = await runRaces(10_000, await recordClient({ realTools: true }));
  expect(violations).toEqual([]);
  for (const situation of SITUATIONS) expect([situation, seen[situation] >= 50]).toEqual([situation, true]);
}, 3_600_000);
