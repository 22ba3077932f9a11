import * as fs from 'node:fs';
import * as http from 'node:http';
import * as path from 'node:path';
import { CERT, nodeOf } from '../kubernetes/cluster';
import { StandInCluster } from '../kubernetes/stand-in';
import { ROOT } from '../packaging/shell';
import { eksState } from '../stand-in/eks';
import type { DeployedStack } from './deployed-stack';
import { listen } from './emulator/ministack';

const FOLDER = path.join(ROOT, 'examples');

/** Each TypeScript example, with the name that its app gives its stack. */
export const EXAMPLE_STACKS = fs.readdirSync(FOLDER)
  .filter((example) => fs.existsSync(path.join(FOLDER, example, 'stack.ts')))
  .map((example) => {
    const [, stackName] = /new \w+Stack\(.*?'(\w+)'/.exec(
      fs.readFileSync(path.join(FOLDER, example, 'app.ts'), 'utf8'),
    )!;
    return { example, stackName };
  });

/** Plays the servers that the examples' instances run, for the tests of one file. Call the result before deploying. */
export function useExampleServers(): (example: string, stack: DeployedStack) => Promise<void> {
  const status = http.createServer((_request, response) => response.end('{ "players": 0, "leader": false }'));
  let listening: Promise<number> | undefined;
  let kubernetes: StandInCluster | undefined;

  afterAll(async () => {
    status.close().closeAllConnections();
    await kubernetes?.stop();
  });

  return async (example, { emulator, name }) => {
    const source = fs.readFileSync(path.join(FOLDER, example, 'stack.ts'), 'utf8');
    // Every instance has the address 127.0.0.1.
    if (source.includes('port: 8080')) await (listening ??= listen(status, 8080));
    if (source.includes('eks.Cluster')) {
      const cluster = kubernetes ??= await StandInCluster.start();
      emulator.standIn.account.state(eksState).set(name, { endpoint: cluster.endpoint, certificate: CERT });
      emulator.onLaunch.set(name, (instance) => {
        const { privateDnsName } = Object.assign(instance, { privateDnsName: `${instance.id}.ec2.internal` });
        return cluster.add('nodes', nodeOf(privateDnsName, instance.id));
      });
    }
  };
}
