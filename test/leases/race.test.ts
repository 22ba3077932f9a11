import { runRaces, SITUATIONS } from './race/race';
import { recordClient } from './recording';

test('in 200 interleavings no job is lost and no instance waits for ever', async () => {
  const { violations, seen } = await runRaces(200, await recordClient());
  expect(violations).toEqual([]);
  expect(Object.keys(seen).sort()).toEqual(SITUATIONS);
});

test('jobs are lost once the client takes its lease without a condition', async () => {
  const unconditional = (script: string) => script.replace(/^extend "\$1" .*/m, 'extend "$1"').replace('--condition-expression "$2"', '${2:+--condition-expression "$2"}');
  const client = await recordClient({}, unconditional);
  expect(client.acquire('i-1', 'job', 0)).not.toHaveProperty('ConditionExpression');
  expect((await runRaces(30, client)).violations).toContainEqual(expect.stringContaining('was lost'));
});
