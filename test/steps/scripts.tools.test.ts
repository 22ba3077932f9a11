/**
 * The scripts that the synthesized handlers send, run in a real shell with the real AWS CLI and curl against loopback
 * servers.
 */
import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { CfnParameter } from 'aws-cdk-lib';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import * as fc from 'fast-check';
import { word } from '../../lambda/steps/shell';
import { HookStep } from '../../src';
import { useHooks } from '../hooks/harness';
import { Servers } from '../signals/servers';
import { ssm, ssmState } from '../stand-in/ssm';
import { LOOPBACK_ENV } from '../support/loopback';
import { hooked, reportsOf } from './hooked';

const start = useHooks(ssm);
let servers: Servers;
let home: string;
beforeEach(() => {
  servers = new Servers();
  home = fs.mkdtempSync(path.join(os.tmpdir(), 'steps-'));
  // The pauses between requests would only slow the tests.
  write('bin/sleep', '#!/bin/sh\n', 0o755);
});
afterEach(async () => {
  await servers.stop();
  fs.rmSync(home, { recursive: true });
});

function write(name: string, text = name, mode = 0o644): string {
  const file = path.join(home, name);
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, text, { mode });
  return file;
}

/** The Systems Manager agent sets no locale. */
function run(program: string, args: string[], env = {}) {
  const options = {
    cwd: home,
    env: { ...LOOPBACK_ENV, HOME: home, PATH: `${home}/bin:${process.env.PATH}`, ...env },
  };
  return new Promise<{ exitStatus: number; output: string; errors: string }>((resolve, reject) => {
    execFile(program, args, options, (error, output, errors) =>
      typeof error?.code === 'string'
        ? reject(error)
        : resolve({ exitStatus: Number(error?.code ?? 0), output, errors }));
  });
}

/** Drains one instance whose agent is this machine's shell, and checks every script that it was sent. */
async function drain(deployment, env = {}) {
  const fleet = start(deployment());
  const agent = fleet.aws.account.state(ssmState);
  agent.run = ({ id, parameters }) => run('/bin/sh', [write(`scripts/${id}`, parameters.commands.join('\n'))], env);
  const instance = fleet.aws.account.launch();
  fleet.drain(instance);
  await fleet.settle();
  expect(agent.commands.flatMap(({ parameters }) => parameters.commands).join('\n')).not.toContain('{{');
  expect(
    await run(
      'shellcheck',
      agent.commands.map(({ id }) => `scripts/${id}`),
    ),
  ).toMatchObject({ exitStatus: 0, output: '' });
  expect(fs.existsSync(path.join(home, 'injected'))).toBe(false);
  return { report: reportsOf(fleet)[0], instance, agent };
}

const AWKWARD = [
  'my logs',
  'it\'s "quoted"',
  '$(touch injected)',
  '`touch injected`; touch injected',
  '* [a]',
  '{{ssm:secret}}',
  'back\\slash\\',
  '-é‘x’',
  'two\nlines',
];

test('any text is one word that the shell gives back unchanged', async () => {
  const unit = fc.constantFrom(...'a \'"\\$`{}*~#;&|\n!=-é');
  const texts = [...AWKWARD, '', ...await fc.sample(fc.string({ unit }), { seed: 1, numRuns: 2000 })];
  for (const shell of ['/bin/sh', 'bash']) {
    const { output } = await run(shell, [write('words', `printf '%s\\0' ${texts.map(word).join(' ')}`)]);
    expect(output.split('\0').slice(0, -1)).toEqual(texts);
  }
});

describe('uploadLogs', () => {
  /** Enough of S3 to take uploads. Keys that contain "denied" are refused. */
  async function startS3() {
    const objects: Record<string, string> = {};
    await servers.add(async (request, response) => {
      const key = decodeURIComponent(request.url!);
      const body = Buffer.concat(await request.toArray()).toString();
      if (key.includes('denied')) return void response.writeHead(403).end('<Error><Code>AccessDenied</Code><Message>No</Message></Error>');
      objects[key] = body;
      response.writeHead(200, { etag: '"0"' }).end();
    });
    return { objects, env: { AWS_ENDPOINT_URL: `http://127.0.0.1:${servers.port}` } };
  }
  const bucketIn = (stack) => Bucket.fromBucketName(stack, 'Logs', 'logs');

  test('awkward paths and prefixes stay text, deploy-time values included', async () => {
    const { objects, env } = await startS3();
    const parameters = { Path: write('late "$HOME" \\n\'.log', 'late'), Prefix: 'it\'s "$(touch injected)"' };
    AWKWARD.forEach((name, n) => write(n % 2 ? name : `${name}/in/side.log`, `text ${n}`));
    const { report, instance } = await drain(hooked(({ stack }) => [HookStep.uploadLogs({
      bucket: bucketIn(stack),
      prefix: new CfnParameter(stack, 'Prefix').valueAsString,
      paths: [...AWKWARD.map((name) => path.join(home, name)), new CfnParameter(stack, 'Path').valueAsString],
    })], { parameters }), env);

    const folder = `/logs/${parameters.Prefix}/${instance.id}/${/\d{8}T\d{6}Z/.exec(report.detail)}`;
    expect(report).toMatchObject({ status: 'done', detail: `s3:/${folder}/` });
    expect(objects).toEqual({
      ...Object.fromEntries(
        AWKWARD.map((name, n) => [`${folder}${home}/${n % 2 ? name : `${name}/in/side.log`}`, `text ${n}`]),
      ),
      [folder + parameters.Path]: 'late',
    });
  });

  test.each([
    ['a broken link in a folder is passed over', [], 'done', /^s3:/],
    ['an absent path fails the step after the others are uploaded', ['absent'], 'failed', /No such file or folder: .*absent/],
    ['a refused upload fails the step after the others are uploaded', ['denied'], 'failed', /AccessDenied/],
  ])('%s', async (_, first, status, detail) => {
    const { objects, env } = await startS3();
    write('app/kept.log', 'kept');
    write('denied/file');
    if (first.length === 0) fs.symlinkSync('nowhere', path.join(home, 'app/current'));
    const paths = [...first, 'app/'].map((name) => path.join(home, name));
    const { report } = await drain(
      hooked(({ stack }) => [HookStep.uploadLogs({ bucket: bucketIn(stack), paths })]),
      env,
    );
    expect(report).toMatchObject({ status, detail: expect.stringMatching(detail) });
    expect(Object.entries(objects)).toEqual([
      [expect.stringMatching(/^\/logs\/i-\w+\/\w+\/.*\/app\/kept\.log$/), 'kept'],
    ]);
  });
});

describe('awaitHttp', () => {
  test('asks until the answer is 2xx, past errors, a redirect and a proxy setting, with the path as text', async () => {
    const statuses = [...Array(11).fill(503), 302, 204];
    await servers.add((_request, response) => response.writeHead(statuses.shift(), { location: '/elsewhere' }).end());
    const parameters = { Path: '/it\'s "ready"/{{a,b}}/[1-2]?x=$(touch injected)&y=`id`' };
    const { report, agent } = await drain(
      hooked(
        ({ stack }) => [
          HookStep.awaitHttp({ port: servers.port, path: new CfnParameter(stack, 'Path').valueAsString }),
        ],
        { parameters },
      ),
      { http_proxy: LOOPBACK_ENV.AWS_ENDPOINT_URL },
    );
    expect(report.status).toBe('done');
    expect(agent.commands.map(({ result }) => [result.exitStatus, result.errors])).toEqual([
      [75, 'HTTP 503\n'],
      [0, ''],
    ]);
    expect(servers.requests.map(decodeURIComponent)).toEqual(Array(13).fill(parameters.Path));
  });
});

test.each([[0, 0], [2, 0], [1, 1]])('the manual\'s wait for cloud-init, which exits with %d, exits with %d', async (given, wanted) => {
  const manual = fs.readFileSync(path.join(__dirname, '../../docs/hooks.md'), 'utf8');
  write('bin/cloud-init', `#!/bin/sh\nexit ${given}\n`, 0o755);
  const [, line] = /runCommand\(\['(cloud-init status.*?)'/.exec(manual)!;
  expect((await run('/bin/sh', ['-ec', line])).exitStatus).toBe(wanted);
});
