/** A process that runs a share of the seeds on what the real AWS CLI sends: `share.ts FIRST COUNT`. It prints the result as JSON. */
import '../../support/loopback';
import { recordClient } from '../recording';
import { runRaces } from './race';

const [first, count] = process.argv.slice(2).map(Number);
void recordClient({ realTools: true }).then(async (client) => console.log(JSON.stringify(await runRaces(count, client, first))));
