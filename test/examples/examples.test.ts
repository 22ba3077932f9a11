import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import type { Stack } from 'aws-cdk-lib';
import { Annotations, Match, Template } from 'aws-cdk-lib/assertions';
import { Code } from 'aws-cdk-lib/aws-lambda';
import { stringify } from 'yaml';
import { Deployment } from '../support/deployment';
import { EXAMPLES, exampleStack, nagFindings } from './examples';
import { withoutBundleHashes } from './without-bundle-hashes';

// YAML takes half the lines of Jest's own format.
expect.addSnapshotSerializer({
  test: (value) => Boolean(value?.Resources),
  serialize: (value) => stringify(value, { lineWidth: 0 }).trimEnd(),
});

const templateOf = (stack: Stack) => Template.fromStack(stack).toJSON();

/** The example as a release would synthesize it in which every bundle changed, and nothing else. */
function afterUpgrade(name: string): Stack {
  const { fromAsset } = Code;
  const release = fs.mkdtempSync(path.join(os.tmpdir(), 'next-release-'));
  const spy = jest.spyOn(Code, 'fromAsset').mockImplementation((bundle, options) => {
    // The CDK's own assets stay as they are.
    if (!bundle.startsWith(path.join(__dirname, '..', '..', 'assets'))) return fromAsset(bundle, options);
    const changed = path.join(release, path.basename(bundle));
    fs.cpSync(bundle, changed, { recursive: true });
    fs.appendFileSync(path.join(changed, 'index.js'), '// changed\n');
    return fromAsset(changed, options);
  });
  try {
    return exampleStack(name);
  } finally {
    spy.mockRestore();
    fs.rmSync(release, { recursive: true });
  }
}

describe.each(EXAMPLES)('the %s example', (name) => {
  let stack: Stack;
  beforeAll(() => void templateOf(stack = exampleStack(name)));

  test('matches its snapshot', () => {
    expect(withoutBundleHashes(stack)).toMatchSnapshot();
  });

  test('has no dependency cycle', () => {
    const deployment = Deployment.of(stack);
    const known = new Map();
    expect(() =>
      Object.keys(deployment.template.Resources).forEach((id) => deployment.dependencies(id, known))).not.toThrow();
  });

  test('has no warning', () => {
    expect(
      Annotations.fromStack(stack)
        .findWarning('*', Match.anyValue())
        .map(({ id, entry }) => `${id}: ${entry.data}`),
    ).toEqual([]);
  });

  test('has no finding in the AwsSolutions pack of cdk-nag', () => {
    expect(nagFindings(stack)).toEqual([]);
  });

  test('gives the same template twice', () => {
    expect(JSON.stringify(templateOf(exampleStack(name)))).toBe(JSON.stringify(templateOf(stack)));
  });

  test('keeps its logical ids and its masked template when an upgrade changes the bundles', () => {
    const upgraded = afterUpgrade(name);
    expect(templateOf(upgraded)).not.toEqual(templateOf(stack));
    expect(Object.keys(templateOf(upgraded).Resources)).toEqual(Object.keys(templateOf(stack).Resources));
    expect(withoutBundleHashes(upgraded)).toEqual(withoutBundleHashes(stack));
  });
});
