/** A process that runs a share of the seeds on what the real AWS CLI sends: `share.ts FIRST COUNT`. It prints the result as JSON. */
import '../../support/loopback';
import { runRaces } from './race';

const [first, count] = process.argv.slice(2).map(Number);
void runRaces(count, first).then((result) => console.log(JSON.stringify(result)));
