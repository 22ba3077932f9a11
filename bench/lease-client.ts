/** What a lease costs a job and its instance, with the real agent and AWS CLI. */
import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { TABLE, until, type Running } from '../test/leases/machine';
import { World } from '../test/leases/world';
import { KEY_PREFIX } from '../test/stand-in/dynamodb';
import { medians, type Row } from './measure';

const WINDOW_SECONDS = 60;
const HELD = 200;
const JOBS_A_MINUTE = 300;
/** `/proc` counts in hundredths of a second. */
const TICKS = 100;

async function startWorld(): Promise<World> {
  const world = await World.start({ realTools: true, stopCommand: 'true' });
  // As on an instance: the CLI gets its credentials from instance metadata, which is the machine's mock.
  const unset = ['AWS_EC2_METADATA_DISABLED', 'AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY'];
  await world.machine.startAgent(Object.fromEntries(unset.map((name) => [name, undefined])));
  return world;
}

/** Seconds of CPU of a process and of the children that it has waited for. */
function cpuOf({ process: { pid } }: Running): number {
  const fields = fs.readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').pop()!.split(' ');
  return fields.slice(11, 15).reduce((sum, ticks) => sum + Number(ticks), 0) / TICKS;
}

const percent = (cpuSeconds: number) => 100 * cpuSeconds / WINDOW_SECONDS;

async function oneJob({ machine }: World): Promise<Row> {
  // A shell does the timing, since starting a child costs this large process milliseconds that a job does not pay.
  const time = (...command: string[]) => async () => {
    const script = 'start=$EPOCHREALTIME; "$@" >/dev/null; echo "$start $EPOCHREALTIME"';
    const args = ['-ec', script, 'bash', ...command];
    const { stdout } = await promisify(execFile)('/bin/bash', args, { env: machine.env });
    const [start, end] = stdout.split(' ').map(Number);
    return (end - start) * 1000;
  };
  const key = JSON.stringify({ instance: { S: KEY_PREFIX + machine.id } });
  const [leased, oneCall] = await medians(
    11,
    time(machine.client, 'run', '--', 'true'),
    time('aws', 'dynamodb', 'get-item', '--table-name', TABLE, '--key', key),
  );
  const ratio = oneCall / leased;
  const result = `${leased.toFixed(1)} ms, ${ratio.toFixed(0)}x as fast as one call of the AWS CLI`;
  return { work: '`scale-in-lease run -- true`', result, goal: '50x', met: ratio >= 50 };
}

async function idle({ machine }: World): Promise<Row> {
  // The window then holds one renewal, well clear of its ends.
  await sleep(15_000);
  const before = cpuOf(machine.agent!);
  await sleep(WINDOW_SECONDS * 1000);
  const used = percent(cpuOf(machine.agent!) - before);
  return { work: 'The agent, idle', result: `${used.toFixed(2)}% of a core`, goal: 'under 2%', met: used < 2 };
}

async function busy({ aws, machine }: World): Promise<Row> {
  const hold = `for _ in ${'x '.repeat(HELD)}; do scale-in-lease run -- sleep 600 & done; wait`;
  machine.spawn(machine.sh, ['-c', hold]);
  await until(() => machine.leases.length === HELD);
  // One lease changes its name every five seconds, so that the hints differ at every chance to write them.
  const worker = machine.spawn(machine.sh, ['-ec', `while read -r n; do
    scale-in-lease run -- true
    [ $((n % 25)) != 0 ] || { scale-in-lease release "a$((n - 25))"; scale-in-lease acquire "a$n" --pid $$; }
  done`]);

  const [cpuBefore, callsBefore, start] = [cpuOf(machine.agent!), aws.calls.length, performance.now()];
  for (let job = 1; job <= JOBS_A_MINUTE; job++) {
    worker.process.stdin!.write(`${job}\n`);
    await sleep(start + job * 60_000 / JOBS_A_MINUTE - performance.now());
  }
  if (worker.process.exitCode !== null) throw new Error(`A job failed: ${worker.output.stderr}`);
  const [agent, clients] = [percent(cpuOf(machine.agent!) - cpuBefore), percent(cpuOf(worker))];
  const writes = aws.calls.length - callsBefore;
  return {
    work: `${HELD} held leases and ${JOBS_A_MINUTE} jobs a minute`,
    result: `${(agent + clients).toFixed(1)}% of a core (the agent ${agent.toFixed(1)}%), ${writes} writes a minute`,
    goal: 'under 10%, at most 6 writes',
    met: agent + clients < 10 && writes <= 6,
  };
}

/** The hook looks as often as its step asks it to. */
async function release({ drain }: World): Promise<Row> {
  const start = performance.now();
  for (let look = await drain.look(); look.status === 'waiting'; look = await drain.look()) {
    await sleep(look.retryAfter! * 1000);
  }
  const seconds = (performance.now() - start) / 1000;
  const work = 'An idle instance, from cordon to release';
  return { work, result: `${seconds.toFixed(0)} s`, goal: 'under 30 s', met: seconds < 30 };
}

export async function run(): Promise<Row[]> {
  const [quiet, loaded] = [await startWorld(), await startWorld()];
  try {
    // CPU is counted by process, so the two instances can run side by side.
    const idleRow = idle(quiet);
    return [await oneJob(loaded), ...await Promise.all([idleRow, busy(loaded)]), await release(quiet)];
  } finally {
    await Promise.all([quiet.stop(), loaded.stop()]);
  }
}
