/** `npm start`: the synthesized bundles at work against a loopback stand-in for AWS. */
import { leasesDemo } from './leases';
import { policyDemo } from './policy';

async function main(): Promise<void> {
  console.log('Everything below runs on this machine, against a stand-in for AWS.\n');
  await policyDemo();
  console.log();
  await leasesDemo();
}

void main();
