/** A process that runs a share of the seeds: `share.ts FIRST COUNT`. It prints the result as JSON. */
import '../../support/loopback';
import { recordClientSteps } from './client-steps';
import { runRaces } from './race';

const [first, count] = process.argv.slice(2).map(Number);
void recordClientSteps().then(async (steps) => console.log(JSON.stringify(await runRaces(count, steps, first))));
