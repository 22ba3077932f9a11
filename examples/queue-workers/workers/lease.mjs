/** Work leases with Node's own modules alone. The container needs only the folder /run/scale-in-lease. */
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';

const FOLDER = `${process.env.SCALE_IN_LEASE_ROOT ?? ''}/run/scale-in-lease`;

/** "open", "draining" or "closed", or nothing while nothing would protect a job. */
export function gate() {
  const [state, until] = fs.existsSync(`${FOLDER}/gate`) ? fs.readFileSync(`${FOLDER}/gate`, 'utf8').split(' ') : [];
  return Number(until) > Date.now() / 1000 ? state : undefined;
}

/** Holds a lease while `job` runs, and tells it whether it may start. It must not block the event loop for minutes. */
export async function withLease(name, job) {
  const key = randomBytes(16).toString('hex');
  const [draft, file] = [`${FOLDER}/leases/${key}`, `${FOLDER}/leases/${name}#${key}`];
  const renew = () => {
    fs.writeFileSync(draft, '');
    fs.utimesSync(draft, new Date(), new Date(Date.now() + 600_000));
    fs.renameSync(draft, file);
  };
  renew();
  // After a failure, the next try still comes in time.
  const timer = setInterval(() => Promise.resolve().then(renew).catch(console.error), 60_000);
  try {
    // The lease comes first, so the agent sees it or we see the closed gate.
    return await job(['open', 'draining'].includes(gate()));
  } finally {
    clearInterval(timer);
    fs.rmSync(file, { force: true });
  }
}
