/** An instance of an example's group, which has run that example's user data under a root folder of its own. */
import * as fs from 'node:fs';
import type { WorkLeases } from '../../src';
import { exampleStack } from '../examples/examples';
import { Drain } from '../leases/drain';
import { Machine, which } from '../leases/machine';
import { createLeaseTable } from '../stand-in/dynamodb';
import type { StandIn } from '../stand-in/server';
import { Deployment } from '../support/deployment';

export async function startInstance(aws: StandIn, example: string, programs: string[]) {
  const stack = exampleStack(example);
  const deployment = Deployment.of(stack);
  const table = deployment.id('AWS::DynamoDB::Table');
  await createLeaseTable(aws.account, table);

  const leases = stack.node.findChild('Leases') as WorkLeases;
  const installer: string = deployment.resolve(stack.resolve(leases.installCommands().join('\n')));
  const { UserData } = deployment.properties(deployment.id('AWS::EC2::LaunchTemplate')).LaunchTemplateData;
  const [, ownLines] = UserData['Fn::Base64'].split(installer);

  const machine = await Machine.start(aws, { userData: installer, realTools: true });
  for (const program of programs) fs.symlinkSync(which(program), machine.path(`bin/${program}`));
  return {
    machine,
    drain: new Drain(aws.account, machine, table),

    /** Runs the example's own lines, with their paths moved under the root. `stubs` are shell functions. */
    async runUserData(stubs: string): Promise<void> {
      const script = ownLines.replace(/(?<=[ >=])\/(etc|opt|usr\/local)\//g, `${machine.root}$&`);
      expect(await machine.spawn(machine.sh, ['-ec', `${stubs}\n${script}`]).ended).toMatchObject({ status: 0 });
    },
  };
}
