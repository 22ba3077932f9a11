import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import * as path from 'node:path';
import { promisify } from 'node:util';
import { Account } from '../stand-in/account';
import { createLeaseTable, dynalite, KEY_PREFIX } from '../stand-in/dynamodb';
import { AwsError } from '../stand-in/wire';
import { SHELLS, startTimeOf, TABLE, until, type Machine } from './machine';
import { Agent, type Command, type Host } from './race/agent';
import { Dice } from './race/dice';
import { SITUATIONS, type runRaces } from './race/race';
import { inWorld, type World } from './world';

const SHARE = 5_000;
const TIMEOUT = 3_600_000;

async function runShare(first: number): ReturnType<typeof runRaces> {
  const args = ['--import', 'tsx', path.join(__dirname, 'race', 'share.ts'), `${first}`, `${SHARE}`];
  return JSON.parse((await promisify(execFile)(process.execPath, args, { env: process.env, timeout: TIMEOUT })).stdout);
}

test('in 10,000 interleavings no job is lost and no instance waits for ever', async () => {
  const shares = await Promise.all([1, 1 + SHARE].map(runShare));
  expect(shares.flatMap(({ violations }) => violations)).toEqual([]);
  const count = (situation: string) => shares.reduce((sum, { seen }) => sum + (seen[situation] ?? 0), 0);
  expect(SITUATIONS.filter((situation) => count(situation) < 50)).toEqual([]);
}, TIMEOUT);

/** The race's agent, on a table of its own, with the clock, metadata and leases of the real one's machine. */
class Twin implements Host {
  public readonly account = new Account();
  public readonly id: string;
  public readonly metadata: Host['metadata'];
  public gate: Host['gate'];
  public command: Host['command'] = { name: 'none', running: false };
  public started: Command[] = [];
  public sent: object[] = [];
  public tableIsDown = false;

  constructor(private readonly machine: Machine) {
    ({ id: this.id, metadata: this.metadata } = machine);
  }

  public get clock() {
    return this.machine.clock;
  }

  public liveLeases = () => this.machine.leases.map((file) => file.split('#')[0]);

  public pause = () => undefined;

  public start(name: Command) {
    this.command = { name, running: true };
    this.started.push(name);
  }

  public async call(operation: string, input: object) {
    this.sent.push(input);
    if (this.tableIsDown) throw new AwsError('AccessDenied', 'The table is down');
    const { Item, Attributes } = await dynalite(this.account, operation, input);
    return Item ?? Attributes ?? {};
  }
}

/** Each runs until there is a file `may-end`. */
const command = (name: Command) =>
  `cd "$SCALE_IN_LEASE_ROOT"; echo $$ >pid; echo ${name} >>commands; until [ -e may-end ]; do STEPPED= sleep 1; done`;

async function compare(seed: number, world: World): Promise<void> {
  const { aws, machine } = world;
  const dice = new Dice(seed);
  const twin = new Twin(machine);
  await createLeaseTable(twin.account, TABLE);
  aws.fault = () => (twin.tableIsDown ? 'denied' : undefined);

  const change = (AttributeUpdates: object) =>
    Promise.all(
      [aws.account, twin.account].map((account) =>
        dynalite(account, 'UpdateItem', {
          TableName: TABLE,
          Key: { instance: { S: KEY_PREFIX + machine.id } },
          AttributeUpdates,
        })),
    );
  const [present, absent] = [{ Value: { S: 'drain' } }, { Action: 'DELETE' }];
  const endCommand = async () => {
    if (!twin.command.running) return;
    machine.write('may-end');
    await until(() => !startTimeOf(Number(machine.read('pid'))));
    fs.rmSync(machine.path('may-end'));
    twin.command.running = false;
  };
  const lease = path.join(machine.folder, 'leases', `job#${process.pid}-${startTimeOf(process.pid)}`);
  const events = [
    () => change({ cordon: present, closed: absent }),
    () => change({ cordon: present, closed: absent }),
    () => change({ cordon: absent, closed: absent }),
    () => change(dice.pick([{ cordon: present, closed: present }, { 'lease:#agent': absent }, {}])),
    () => machine.metadata.targetState = dice.pick(['InService', 'Terminated', 'Terminated', 'Warmed:Stopped']),
    () => machine.metadata.spotNotice = dice.chance(0.5),
    () => twin.tableIsDown = dice.chance(0.3),
    () => (dice.chance(0.4) ? fs.writeFileSync(lease, '') : fs.rmSync(lease, { force: true })),
    endCommand,
    endCommand,
    endCommand,
  ];

  await machine.startAgent();
  let agent = new Agent(twin);
  for (let turn = 0; turn < 100; turn++) {
    await agent.turn();
    await until(() => world.commands().length >= twin.started.length, `turn ${turn} to start ${twin.started.at(-1)}`);
    const real = { sent: aws.calls.splice(0).map(({ input }) => input), gate: machine.gate, started: world.commands() };
    expect({ turn, ...real }).toEqual({ turn, sent: twin.sent.splice(0), gate: twin.gate, started: twin.started });

    await dice.pick(events)();
    // The race's agent does not look at the folder's own time, which only moves a hint.
    fs.utimesSync(path.dirname(lease), 0, 0);
    const seconds = dice.pick([2, 2, 5, 5, 11, 60, 290]);
    if (dice.chance(0.85)) {
      await machine.step(seconds);
      continue;
    }
    await machine.killAgent();
    if (dice.chance(0.3)) {
      machine.powerOff();
      twin.gate = undefined;
      twin.command = { name: twin.command.name === 'none' ? 'none' : 'rebooted', running: false };
    }
    machine.clock += seconds;
    await machine.startAgent();
    agent = new Agent(twin);
  }
}

const options = { curl: true, stopCommand: command('stopCommand'), resumeCommand: command('resumeCommand') };
const histories = SHELLS.map((shell, n) => [n + 1, shell] as const);

test.concurrent.each(histories)('the race\'s agent does what the real one does, in history %d on %s', (seed, shell) =>
  inWorld({ shell, ...options }, (world) => compare(seed, world))(), TIMEOUT);
