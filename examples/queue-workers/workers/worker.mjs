/** Takes one job at a time. Put your own queue in `ask`, and your own work in `work`. */
import { setTimeout as sleep } from 'node:timers/promises';
import { gate, withLease } from './lease.mjs';

const ask = async (action) => (await fetch(`${process.env.QUEUE_URL}/${action}`, { method: 'POST' })).json();
const work = (job) => sleep(job.seconds * 1000);

for (;;) {
  // No lease is held while waiting, or the instance would never look idle.
  const job = gate() === 'open' && await ask('take');
  if (!job) {
    await sleep(1000);
    continue;
  }
  await withLease('node-job', async (admitted) => {
    if (admitted) await work(job);
    await ask(`${admitted ? 'finish' : 'give-back'}/${job.id}`);
  });
}
