import { recordClientSteps } from './race/client-steps';
import { runRaces } from './race/race';

test('in 25 interleavings no job is lost and no instance waits for ever', async () => {
  const steps = await recordClientSteps();
  expect(steps).toEqual(['read the gate', 'make the lease', 'read the gate']);
  expect((await runRaces(25, steps)).violations).toEqual([]);
});

test('a job is lost once the client reads the gate only before it makes its lease', async () => {
  const steps = await recordClientSteps((script) => script.replace(/^admit\n(?=is_process)/m, ''));
  expect(steps).toEqual(['read the gate', 'make the lease']);
  let lost: string[] = [];
  for (let seed = 1; seed <= 1000 && lost.length === 0; seed++) lost = (await runRaces(1, steps, seed)).violations;
  expect(lost).toContainEqual(expect.stringContaining('was lost'));
});
