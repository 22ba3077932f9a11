import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import type { Instance } from '../stand-in/account';
import { ssmState } from '../stand-in/ssm';
import { DeployedStack } from './deployed-stack';
import { Emulator } from './emulator/emulator';
import { Project } from './project';
import { Worker } from './worker';

const TIMEOUT_MS = 1_200_000;

export interface Scenario {
  stack: DeployedStack;
  /** A project that has the library as last released. */
  released(): Promise<Project>;
  /** Runs the deployed user data for an instance. */
  boot(instance: Instance): Promise<Worker>;
  /** The scripts that Run Command has been asked to run on an instance. */
  commandsOn(instance: Instance): string;
  /** The stack's corruption is to make IAM deny something. */
  expectDenial(): void;
}

/**
 * Starts a bootstrapped emulator for a test file, and returns the function that declares a scenario.
 *
 * Scenarios mostly wait, so several run at once, each on a stack of its own.
 * Any denial by IAM to a role of that stack fails it.
 */
export function useEmulator() {
  let scratch: string;
  let emulator: Emulator;
  let project: Project;
  const folder = (name: string) => fs.mkdirSync(path.join(scratch, name), { recursive: true })!;

  beforeAll(async () => {
    scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'cdk-scale-in-'));
    emulator = await Emulator.start(folder('emulator'));
    [project] = await Promise.all([Project.current(folder('current')), emulator.bootstrap()]);
  }, TIMEOUT_MS);

  afterAll(async () => {
    await emulator?.stop();
    if (process.env.KEEP_DEPLOY_FILES) console.log(`MiniStack's log and the cloud assemblies are in ${scratch}`);
    else fs.rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
  }, TIMEOUT_MS);

  return (stackName: string, title: string, play: (scenario: Scenario) => Promise<void>) => {
    test.concurrent(`${stackName}: ${title}`, async () => {
      const stack = new DeployedStack(emulator, project, stackName, folder(stackName));
      const workers: Worker[] = [];
      let expectsDenial = false;
      try {
        await play({
          stack,
          released: () => Project.released(folder(`${stackName}/released`)),
          boot: async (instance) => {
            const worker = new Worker(stack, instance);
            workers.push(worker);
            await worker.boot();
            return worker;
          },
          commandsOn: ({ id }) => emulator.standIn.account.state(ssmState).commands
            .filter(({ instanceId }) => instanceId === id).flatMap(({ parameters }) => parameters.commands).join('\n'),
          expectDenial: () => void (expectsDenial = true),
        });
        if (!expectsDenial) emulator.throwIfDenied(stackName);
      } finally {
        for (const { machine } of workers) await machine?.stop();
        await stack.discard();
      }
    }, TIMEOUT_MS);
  };
}
