/** A table and an instance of its own for each test, so that tests can run side by side. */
import { createLeaseTable, dynamoDb, loadDynalite } from '../stand-in/dynamodb';
import { StandIn } from '../stand-in/server';
import { Drain } from './drain';
import { Machine, SHELLS, sts, stsState, TABLE, until, type MachineOptions } from './machine';

loadDynalite();

export class World {
  public static async start(options: MachineOptions = {}): Promise<World> {
    const aws = await StandIn.start(dynamoDb, sts);
    await createLeaseTable(aws.account, TABLE);
    const machine = await Machine.start(aws, options);
    aws.account.state(stsState).userId = `AROAEXAMPLE:${machine.id}`;
    return new World(aws, machine, new Drain(aws.account, machine));
  }

  private constructor(public readonly aws: StandIn, public readonly machine: Machine, public readonly drain: Drain) {}

  /** Steps the agent, five seconds at a time, until the condition holds. */
  public stepUntil = (condition: () => unknown) =>
    until(async () => await condition() || void await this.machine.step(5), String(condition));

  public gateBecomes = (state: string) => this.stepUntil(() => this.machine.gate?.state === state);

  public released = () => this.stepUntil(async () => (await this.drain.look()).status === 'done');

  /** The exit status of a job that does nothing. */
  public tryJob = async () => (await this.machine.run(['run', '--', 'true'])).status;

  /** Those of `NOTED_COMMANDS` that have run. */
  public commands = () => this.machine.read('commands').split('\n').slice(0, -1);

  public letStopReturn = () => this.machine.write('may-stop');

  public async stop(): Promise<void> {
    await this.machine.stop();
    await this.aws.stop();
  }
}

type Body = (world: World) => Promise<unknown>;

/** A test's body on a stepped machine. */
export const inWorld = (options: MachineOptions, body: Body) => async () => {
  const world = await World.start({ stepped: true, ...options });
  await body(world).finally(() => world.stop());
};

/** The same test under dash, bash and BusyBox. The machine has curl, and so metadata. */
export function onEachShell(name: string, options: MachineOptions, body: Body): void {
  for (const shell of SHELLS) test.concurrent(`${name} (${shell})`, inWorld({ shell, curl: true, ...options }, body));
}

/** Commands that note each run in the file `commands`. The stop command returns once there is a file `may-stop`. */
export const NOTED_COMMANDS = {
  stopCommand: 'cd "$SCALE_IN_LEASE_ROOT"; echo stop >>commands; until [ -e may-stop ]; do STEPPED= sleep 1; done; exit 3',
  resumeCommand: 'cd "$SCALE_IN_LEASE_ROOT"; echo resume >>commands',
};
