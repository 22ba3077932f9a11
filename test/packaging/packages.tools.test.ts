/**
 * Builds the packages from a copy of the checkout, and uses each as a user would.
 * With UPDATE_SNAPSHOTS=1 it rewrites the Python example's snapshot.
 */
import * as fs from 'node:fs';
import * as path from 'node:path';
import { cfnLint } from '../examples/cfn-lint';
import { useStandIn } from '../policy/harness';
import { createLeaseTable, dynamoDb, setLease } from '../stand-in/dynamodb';
import { policyRequest } from '../stand-in/request';
import { Deployment } from '../support/deployment';
import { invokeCold } from '../support/function-process';
import { ROOT, run, useScratch } from './shell';

jest.setTimeout(900_000);
const scratch = useScratch();
const aws = useStandIn(dynamoDb);

const readJson = (...parts: string[]) => JSON.parse(fs.readFileSync(path.join(...parts), 'utf8'));
const filesIn = (folder: string) =>
  fs
    .readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((file) => fs.statSync(path.join(folder, file)).isFile());
const built = (language: string, extension: string) => {
  const folder = path.join(scratch('source'), 'dist', language);
  return path.join(folder, fs.readdirSync(folder).find((file) => file.endsWith(extension))!);
};
const peersOf = (project: string) => ['aws-cdk-lib', 'constructs'].map((name) => `${name}@${readJson(ROOT, project, 'package.json').devDependencies[name]}`);

/** Node and nothing else: no Docker, no esbuild. Any use of a deprecated API throws. */
const bareMachine = () => ({ PATH: scratch('only-node'), JSII_DEPRECATED: 'fail' });

beforeAll(async () => {
  const source = scratch('source');
  const { stdout } = await run(ROOT, ['git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard']);
  for (const file of stdout.split('\0').filter((name) => name && name !== 'node_modules'))
    fs.cpSync(path.join(ROOT, file), path.join(source, file));
  await run(source, ['git', 'init']);
  await run(source, ['git', 'add', '.']);
  await run(source, [
    'git',
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@example.com',
    'commit',
    '--no-gpg-sign',
    '--message',
    'Copy',
  ]);
  fs.symlinkSync(path.join(ROOT, 'node_modules'), path.join(source, 'node_modules'));
  fs.symlinkSync(process.execPath, path.join(scratch('only-node'), 'node'));
  await run(source, ['npm', 'run', 'prepare']);
  // Packing would otherwise build again each time.
  await run(source, ['npx', 'projen', 'package:js'], { npm_config_ignore_scripts: 'true' });
  await run(source, ['npx', 'projen', 'package:python'], { npm_config_ignore_scripts: 'true' });
});

function expectOnlyWhatUsersNeed(folder: string): void {
  const files = filesIn(folder);
  const handlers = fs
    .readdirSync(path.join(ROOT, 'lambda'))
    .filter((file) => file.endsWith('.ts'))
    .map((file) => path.basename(file, '.ts'));
  const bundles = [...handlers, 'cli'].map((name) => `assets/${name}/index.js`);
  expect(files).toEqual(
    expect.arrayContaining([
      ...bundles,
      'client/installer.txt',
      'lib/index.js',
      'lib/index.d.ts',
      '.jsii',
      'LICENSE',
    ]),
  );
  const allowed = /^(\.jsii|LICENSE|package\.json|[A-Z]+\.md|docs\/[\w-]+\.(md|svg)|lib\/.+\.(js|d\.ts)|assets\/([\w-]+\/[\w.-]+\.js|THIRD-PARTY-LICENSES\.txt)|client\/[\w-]+\.(sh|txt))$/;
  expect(files.filter((file) => !allowed.test(file))).toEqual([]);
  const licences = fs.readFileSync(path.join(folder, 'assets', 'THIRD-PARTY-LICENSES.txt'), 'utf8');
  for (const part of [/^@smithy\/core /m, /^commander /m, /Apache License/, /Permission is hereby granted/])
    expect(licences).toMatch(part);
}

/** The synthesized app has its hooks and its client, and its policy bundle passes over a leased instance. */
async function expectWorkingAssembly(app: string): Promise<void> {
  const deployment = new Deployment(
    readJson(app, 'cdk.out', 'Workers.template.json'),
    path.join(app, 'cdk.out'),
    'Workers',
  );
  expect(
    deployment.properties(deployment.id('AWS::AutoScaling::AutoScalingGroup')).LifecycleHookSpecificationList,
  ).toHaveLength(2);
  expect(JSON.stringify(deployment.properties(deployment.id('AWS::EC2::LaunchTemplate')))).toContain(
    '/etc/scale-in-lease',
  );

  const { account, env } = aws();
  const [busy, idle] = [account.launch(), account.launch()];
  const table = deployment.id('AWS::DynamoDB::Table');
  await createLeaseTable(account, table);
  await setLease(account, table, busy.id);
  expect((await invokeCold(deployment.policyFunction(), env, policyRequest([busy, idle], 1))).result).toEqual({
    InstanceIDs: [idle.id],
  });
}

describe.each([
  {
    from: 'the tarball, beside the newest CDK',
    folder: 'tarball',
    spec: () => built('js', '.tgz'),
    peers: peersOf('integ'),
  },
  {
    from: 'a git URL, beside the oldest CDK',
    folder: 'git',
    spec: () => `git+file://${scratch('source')}`,
    peers: peersOf('.'),
  },
])('installed from $from', ({ folder, spec, peers }) => {
  let app: string;
  beforeAll(async () => {
    fs.writeFileSync(path.join((app = scratch(folder)), 'package.json'), '{}');
    await run(app, ['npm', 'install', '--no-audit', '--no-fund', '--prefer-offline', spec(), ...peers]);
  });

  test('the package holds what users need and nothing else', () => {
    expectOnlyWhatUsersNeed(path.join(app, 'node_modules', 'cdk-scale-in'));
    expect(readJson(app, 'package-lock.json').packages['node_modules/cdk-scale-in'].dependencies).toBeUndefined();
  });

  test('its bundles are those of the checkout, byte for byte', async () => {
    await run(ROOT, [
      'diff',
      '--recursive',
      '--brief',
      'assets',
      path.join(app, 'node_modules', 'cdk-scale-in', 'assets'),
    ]);
  });

  test('an app with a policy, hooks and leases synthesizes in silence', async () => {
    fs.copyFileSync(path.join(__dirname, 'app.js'), path.join(app, 'app.js'));
    expect(await run(app, ['node', 'app.js'], bareMachine())).toEqual({ stdout: '', stderr: '' });
    await expectWorkingAssembly(app);
  });

  test('npx runs the simulator', async () => {
    const { stdout } = await run(app, [
      'npx',
      '--no',
      '--',
      'cdk-scale-in',
      'simulate',
      path.join(ROOT, 'examples', 'scenarios', 'ci-week.yaml'),
    ]);
    expect(stdout).toMatch(/Jobs killed[^]+^Fewest leases +0 +0 /m);
  });
});

test('an app synthesizes in silence on a CDK whose validator is older than the functions\' runtime', async () => {
  const app = scratch('older-validator');
  fs.writeFileSync(path.join(app, 'package.json'), '{}');
  fs.copyFileSync(path.join(__dirname, 'app.js'), path.join(app, 'app.js'));
  await run(app, ['npm', 'install', '--no-audit', '--prefer-offline', built('js', '.tgz'), 'aws-cdk-lib@2.264.0']);
  expect(await run(app, ['node', 'app.js'], bareMachine())).toEqual({ stdout: '', stderr: '' });
});

describe('installed from the wheel', () => {
  const example = path.join(ROOT, 'examples', 'python');
  let app: string;
  let python: string;
  beforeAll(async () => {
    fs.cpSync(example, app = scratch('wheel'), { recursive: true, filter: (file) => !/\.venv|cdk\.out/.test(file) });
    await run(app, ['python3', '-m', 'venv', '.venv']);
    python = path.join(app, '.venv', 'bin', 'python');
    await run(app, [python, '-m', 'pip', 'install', '--requirement', 'requirements.txt', built('python', '.whl')]);
  });

  test('the wheel holds what users need and nothing else', async () => {
    const unpacked = scratch('unpacked');
    await run(unpacked, [python, '-m', 'zipfile', '--extract', built('python', '.whl'), '.']);
    await run(unpacked, ['tar', '-xzf', filesIn(unpacked).find((file) => file.endsWith('.tgz'))!]);
    expectOnlyWhatUsersNeed(path.join(unpacked, 'package'));
  });

  test('the Python example synthesizes, and cfn-lint finds nothing in it', async () => {
    await run(app, [python, 'app.py'], { ...bareMachine(), CDK_OUTDIR: 'cdk.out' });
    await expectWorkingAssembly(app);
    await cfnLint([path.join(app, 'cdk.out', 'Workers.template.json')]);
  });

  test('the Python example passes its own tests', async () => {
    await run(app, [
      python,
      '-m',
      'pip',
      'install',
      '--requirement',
      'requirements.txt',
      '--requirement',
      'requirements-dev.txt',
    ]);
    if (process.env.UPDATE_SNAPSHOTS) {
      await run(app, [python, '-m', 'pytest', '--snapshot-update']);
      fs.cpSync(path.join(app, '__snapshots__'), path.join(example, '__snapshots__'), { recursive: true });
    }
    expect((await run(app, [python, '-m', 'pytest'])).stdout).toContain('1 snapshot passed');
  });

  test('the pytest example of the docs passes', async () => {
    const page = fs.readFileSync(path.join(ROOT, 'docs', 'testing-your-app.md'), 'utf8');
    fs.writeFileSync(path.join(app, 'test_rules.py'), /```python\n([^]+?)```/.exec(page)![1]);
    expect((await run(app, [python, '-m', 'pytest', 'test_rules.py'])).stdout).toContain('1 passed');
  });
});
