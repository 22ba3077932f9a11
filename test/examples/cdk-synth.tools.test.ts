import * as fs from 'node:fs';
import * as path from 'node:path';
import { ROOT, run, useScratch } from '../packaging/shell';
import { cfnLint } from './cfn-lint';
import { EXAMPLES, EXAMPLES_FOLDER } from './examples';

const scratch = useScratch();

test.each(EXAMPLES)('the CDK CLI synthesizes the %s example without a warning, and cfn-lint finds nothing in it', async (name) => {
  const output = scratch(name);
  const synth = [
    path.join(ROOT, 'node_modules', '.bin', 'cdk'),
    'synth',
    '--strict',
    '--quiet',
    '--no-notices',
    '--no-lookups',
    '--output',
    output,
  ];
  await run(path.join(EXAMPLES_FOLDER, name), synth, { JSII_DEPRECATED: 'fail' });
  const templates = fs.readdirSync(output).filter((file) => file.endsWith('.template.json'));
  expect(templates).toHaveLength(1);
  // The CDK types its parameter for the Bottlerocket image as a text.
  await cfnLint([path.join(output, templates[0])], name === 'eks-nodes' ? ['W2506'] : []);
}, 300_000);
