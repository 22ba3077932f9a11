import { setTimeout as sleep } from 'node:timers/promises';
import * as fc from 'fast-check';
import { HttpClient } from '../../lambda/signals/http-client';
import { requestTarget } from '../../lambda/signals/request-target';
import { Store } from '../../lambda/signals/reader';
import { parseSettings } from '../../src/core/settings-variables';
import { Preference, Protection, Signal } from '../../src';
import { deployPolicy, useStandIn } from '../policy/harness';
import { policyRequest } from '../stand-in/request';
import pem from './certificates.json';
import { readFacts } from './read';
import { Servers } from './servers';

const aws = useStandIn();
let servers: Servers;
beforeEach(() => void (servers = new Servers()));
afterEach(() => servers.stop());

const launchAt = (privateAddress: string) => aws().account.launch({ privateAddress });

/** The instances have so long to answer that a busy machine makes no difference, unless a test says otherwise. */
function read(
  ids: string[],
  settings = {},
  { timeoutMs = 30_000, controller = new AbortController(), ...more }: any = {},
) {
  const call = new Store();
  call.get('http client', () => new HttpClient(controller.signal, timeoutMs));
  const signal = { kind: 'http', port: servers.port, path: '/load', ...settings } as const;
  return readFacts(aws(), signal, [ids], { call, controller, ...more });
}

async function factsOf(answers: Array<Parameters<Servers['add']>[0]>, settings = {}, options = {}) {
  const ids = [];
  for (const answer of answers) ids.push(launchAt(await servers.add(answer)).id);
  const { facts, errors } = await read(ids, settings, options);
  return { facts: Object.values(facts), errors };
}

const status = (code: number, headers = {}) => (_request, response) => response.writeHead(code, headers).end('0');
const silent = () => {};

test('a reply is read as a number however it was printed', async () => {
  expect((await factsOf(['3', ' 2.5\r\n', '\uFEFF7\n', '-1', '1e3'])).facts).toEqual([3, 2.5, 7, -1, 1000]);
});

test('a reply without a number has no value, whatever ifMissing says, and spoils no other', async () => {
  const { facts, errors } = await factsOf(['', 'idle', '<html>', '1e999', 'null', '"true"', '[0]', '0x0', '4'], {
    ifMissing: 0,
  });
  expect(facts).toEqual([...Array(8).fill('missing'), 4]);
  expect(errors[0]).toMatch(/GET 127.0.0.\d:\d+\/load: the reply is not a number/);
});

test('true is 1 and false is 0, as the whole reply or in a field', async () => {
  expect((await factsOf(['true', 'false\n'])).facts).toEqual([1, 0]);
  expect((await factsOf(['{"leader":true}', '{"leader":false}'], { jsonField: 'leader' })).facts).toEqual([1, 0]);
});

test('jsonField names a field, or a path through nested objects', async () => {
  const replies = [
    '{"jobs":{"active":2}}',
    '{"jobs.active":0,"jobs":{"active":9}}',
    '{"jobs":{"active":"2"}}',
    '{"jobs":null}',
    '{"jobs":',
    '5',
  ];
  expect((await factsOf(replies, { jsonField: 'jobs.active', ifMissing: 0 })).facts).toEqual([
    2,
    0,
    'missing',
    'missing',
    'missing',
    'missing',
  ]);
});

test.each([[undefined, 'missing'], [0, 0]])('a refused connection with ifMissing %s is %s', async (ifMissing, fact) => {
  await servers.add('1');
  const { id } = launchAt(servers.refusing);
  expect((await read([id], { ifMissing })).facts).toEqual({ [id]: fact });
});

test('silence and a reply that never ends are unavailable', async () => {
  const unending = (_request, response) => response.write('1');
  const { facts, errors } = await factsOf([silent, unending], { ifMissing: 0 }, { timeoutMs: 50 });
  expect(facts).toEqual(['unavailable', 'unavailable']);
  expect(String(errors)).toContain('no answer in 50 ms');
});

test('a reset, half a reply, an error status and an oversized reply are unavailable, and spoil no other', async () => {
  const { facts, errors } = await factsOf([
    (request) => request.socket.resetAndDestroy(),
    (request, response) => response.writeHead(200, { 'content-length': 2 }).write('1', () => request.socket.destroy()),
    status(503),
    status(404),
    `0${' '.repeat(70_000)}`,
    (_request, response) => response.on('drain', () => response.write('0'.repeat(1e6))).write('0'.repeat(1e6)),
    (request) => request.socket.end('not HTTP\r\n\r\n'),
    '6',
  ], { ifMissing: 0 });
  expect(facts).toEqual([...Array(7).fill('unavailable'), 6]);
  expect(errors.join('\n')).toMatch(/HTTP 503/);
  expect(errors.filter((error) => error.includes('over 65536 bytes'))).toHaveLength(1);
});

test('a redirect is never followed', async () => {
  const { facts } = await factsOf([301, 302, 307].map((code) => status(code, { location: '/elsewhere' })));
  expect(facts).toEqual(['unavailable', 'unavailable', 'unavailable']);
  expect(servers.requests).toEqual(['/load', '/load', '/load']);
});

test('an instance that EC2 does not know has no value', async () => {
  await servers.add('0');
  expect((await read(['i-0f'], { ifMissing: 0 })).facts).toEqual({ 'i-0f': 'missing' });
});

test('a warm function asks the instance anew, and EC2 only once', async () => {
  let jobs = 0;
  const { id } = launchAt(await servers.add((_request, response) => response.end(String(jobs++))));
  const warm = new Store();
  const jobsNow = async () => (await read([id], {}, { warm })).facts[id];
  expect([await jobsNow(), await jobsNow(), aws().calls.length]).toEqual([0, 1, 1]);
});

test('no connection outlives the call', async () => {
  const controller = new AbortController();
  const address = await servers.add(() => servers.requests.length === 20 && controller.abort());
  const { errors } = await read(Array.from({ length: 20 }, () => launchAt(address).id), {}, { controller });
  expect(errors).toEqual([expect.stringContaining('before the call ended')]);
  while (servers.open > 0) await sleep(5);
});

test('no more than 600 instances are asked at a time, since a function has 1,024 file descriptors', async () => {
  const held = [];
  let most = 0;
  const address = await servers.add((_request, response) => {
    most = Math.max(most, held.push(response));
    // Waits a moment for any connection that is too many.
    if (most === 600 || servers.requests.length === 700) setTimeout(() => held.splice(0).map((r) => r.end('1')), 50);
  });
  const { facts } = await read(Array.from({ length: 700 }, () => launchAt(address).id));
  expect([most, new Set(Object.values(facts))]).toEqual([600, new Set([1])]);
});

describe('with tls', () => {
  const tls = { caCertificate: pem.authority };
  async function factsOver(certificates, settings) {
    const ids = [];
    for (const certificate of certificates) {
      ids.push(launchAt(await servers.add('3', certificate && { cert: certificate, key: pem.key })).id);
    }
    const { facts, errors } = await read(ids, { tls: settings, ifMissing: 0 });
    return { facts: Object.values(facts), errors: errors.join('\n') };
  }

  test('a certificate that does not verify makes that one fact unavailable, and the log says why', async () => {
    const { facts, errors } = await factsOver([
      pem.byAddress,
      // The servers are at 127.0.0.1, 127.0.0.2 and so on, and this one names the first.
      pem.byAddress,
      pem.foreign,
      pem.expired,
      undefined,
    ], tls);
    expect(facts).toEqual([3, ...Array(4).fill('unavailable')]);
    for (const cause of [/does not match/, /unable to verify/, /has expired/]) expect(errors).toMatch(cause);
    expect(servers.requests).toHaveLength(1);
  });

  test('serverName is verified in place of the address', async () => {
    const certificates = [pem.byName, pem.byAddress];
    expect((await factsOver(certificates, { ...tls, serverName: 'node.internal' })).facts).toEqual([3, 'unavailable']);
  });

  test('without caCertificate only public authorities are trusted', async () => {
    expect((await factsOver([pem.byAddress], {})).facts).toEqual(['unavailable']);
  });
});

test('a path reaches the server as the text that was given', async () => {
  await factsOf(['0'], { path: '/a b/"é"#x?q=100%&r=%20' });
  expect(servers.requests).toEqual(['/a%20b/%22%C3%A9%22%23x?q=100%25&r=%20']);
  await fc.assert(fc.property(fc.string({ unit: 'binary' }).filter((text) => !text.includes('%')), (text) => {
    expect(new URL(`http://127.0.0.1:80${requestTarget(text)}`).host).toBe('127.0.0.1');
    expect(decodeURIComponent(requestTarget(`/${text}`))).toBe(`/${text}`);
  }), { seed: 1 });
});

describe('under a policy', () => {
  const policy = (tls) => deployPolicy(({ vpc }) => {
    const signal = Signal.http({ port: servers.port || 443, path: '/jobs', tls });
    return { vpc, protect: [Protection.above(signal, 0)], prefer: [Preference.lowest(signal)] };
  });

  test('the bundle asks over TLS, and no environment variable turns verification off', async () => {
    const fleet = [];
    for (const [body, cert] of [['2', pem.byName], ['0', pem.byAddress], ['false', pem.byName]]) {
      fleet.push(launchAt(await servers.add(body, { cert, key: pem.key })));
    }
    const { fn, ask } = policy({ caCertificate: pem.authority, serverName: 'node.internal' });
    Object.assign(fn.environment, { NODE_TLS_REJECT_UNAUTHORIZED: '0', NODE_NO_WARNINGS: '1' });
    expect((await ask(aws(), policyRequest(fleet, 3))).ids).toEqual([fleet[2].id]);
  });

  test('certificates that were indented, or saved on Windows, give the same settings', () => {
    const caCertificate = `\uFEFF# Ours\n${pem.authority}\n${pem.otherAuthority}`.replace(/\n/g, '\r\n    ');
    expect(parseSettings<any>(policy({ caCertificate }).fn.environment).signals[0].tls)
      .toEqual({ caCertificate: pem.authority + pem.otherAuthority });
  });

  test.each([
    [{ caCertificate: '/etc/ssl/ca.pem' }, /is not a certificate in PEM form/],
    [{ caCertificate: pem.authority + pem.key }, /holds a private key/],
    [{ serverName: 'https://node.internal' }, /must be a DNS name/],
    [{ serverName: '10.0.0.1' }, /must be a DNS name/],
  ])('a mistake in tls fails at synthesis (%#)', (tls, message) => expect(() => policy(tls)).toThrow(message));
});
