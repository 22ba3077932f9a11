import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { requestTarget } from '../../lambda/signals/request-target';
import { Store } from '../../lambda/signals/reader';
import { Preference, Protection, Signal } from '../../src';
import { deployPolicy, outcomeOf, useStandIn } from '../policy/harness';
import { policyRequest } from '../stand-in/request';
import { readFacts } from './read';
import { Servers } from './servers';

const aws = useStandIn();
let servers: Servers;
beforeEach(() => void (servers = new Servers()));
afterEach(() => servers.stop());

const launchAt = (privateAddress: string) => aws().account.launch({ privateAddress });

async function factsOf(answers: Array<Parameters<Servers['add']>[0]>, options = {}) {
  const ids = [];
  for (const answer of answers) ids.push(launchAt(await servers.add(answer)).id);
  const { facts, errors } = await readFacts(aws(), { kind: 'http', port: servers.port, path: '/load', ...options }, [ids]);
  return { facts: Object.values(facts), errors };
}

const status = (code: number, headers = {}) => (_request, response) => response.writeHead(code, headers).end('0');
const silent = () => {};

test('a reply is read as a number however it was printed', async () => {
  expect((await factsOf(['3', ' 2.5\r\n', '\uFEFF7\n', '-1', '1e3'])).facts).toEqual([3, 2.5, 7, -1, 1000]);
});

test('a reply without a number has no value, whatever ifMissing says, and spoils no other', async () => {
  const { facts, errors } = await factsOf(['', 'idle', '<html>', '1e999', 'null', 'false', '[0]', '0x0', '4'], { ifMissing: 0 });
  expect(facts).toEqual([...Array(8).fill('missing'), 4]);
  expect(errors[0]).toMatch(/GET 127.0.0.\d:\d+\/load: the reply is not a number/);
});

test('jsonField names a field, or a path through nested objects', async () => {
  const replies = ['{"jobs":{"active":2}}', '{"jobs.active":0,"jobs":{"active":9}}', '{"jobs":{"active":"2"}}', '{"jobs":null}', '{"jobs":', '5'];
  expect((await factsOf(replies, { jsonField: 'jobs.active', ifMissing: 0 })).facts).toEqual([2, 0, 'missing', 'missing', 'missing', 'missing']);
});

test.each([[undefined, 'missing'], [0, 0]])('a refused connection with ifMissing %s is %s', async (ifMissing, fact) => {
  await servers.add('1');
  const { id } = launchAt(servers.refusing);
  expect((await readFacts(aws(), { kind: 'http', port: servers.port, path: '/', ifMissing }, [[id]])).facts).toEqual({ [id]: fact });
});

test('silence, a reset, half a reply, an error status and an oversized reply are unavailable, and a slow reply counts', async () => {
  const { facts, errors } = await factsOf([
    silent,
    (request) => request.socket.resetAndDestroy(),
    (request, response) => response.writeHead(200, { 'content-length': 2 }).write('1', () => request.socket.destroy()),
    (_request, response) => response.write('1'),
    status(503),
    status(404),
    `0${' '.repeat(70_000)}`,
    (_request, response) => response.on('drain', () => response.write('0'.repeat(1e6))).write('0'.repeat(1e6)),
    (request) => request.socket.end('not HTTP\r\n\r\n'),
    (_request, response) => setTimeout(() => response.end('6'), 200),
  ], { ifMissing: 0 });
  expect(facts).toEqual([...Array(9).fill('unavailable'), 6]);
  expect(errors.join('\n')).toMatch(/HTTP 503[^]*no answer in 800 ms/);
  expect(errors.filter((error) => error.includes('over 65536 bytes'))).toHaveLength(1);
});

test('a redirect is never followed', async () => {
  const { facts } = await factsOf([301, 302, 307].map((code) => status(code, { location: '/elsewhere' })));
  expect(facts).toEqual(['unavailable', 'unavailable', 'unavailable']);
  expect(servers.requests).toEqual(['/load', '/load', '/load']);
});

test('an instance that EC2 does not know has no value', async () => {
  await servers.add('0');
  expect((await readFacts(aws(), { kind: 'http', port: servers.port, path: '/', ifMissing: 0 }, [['i-0f']])).facts).toEqual({ 'i-0f': 'missing' });
});

test('a warm function asks the instance anew, and EC2 only once', async () => {
  let jobs = 0;
  const { id } = launchAt(await servers.add((_request, response) => response.end(String(jobs++))));
  const warm = new Store();
  const read = async () => (await readFacts(aws(), { kind: 'http', port: servers.port, path: '/' }, [[id]], warm)).facts[id];
  expect([await read(), await read(), aws().calls.length]).toEqual([0, 1, 1]);
});

test('no connection outlives the call', async () => {
  const address = await servers.add(silent);
  const ids = Array.from({ length: 20 }, () => launchAt(address).id);
  const { errors } = await readFacts(aws(), { kind: 'http', port: servers.port, path: '/' }, [ids], undefined, 500);
  await sleep(50);
  expect(errors).toEqual([expect.stringContaining('before the call ended')]);
  expect(servers.open).toBe(0);
});

test('a path reaches the server as the text that was given', async () => {
  await factsOf(['0'], { path: '/a b/"é"#x?q=100%&r=%20' });
  expect(servers.requests).toEqual(['/a%20b/%22%C3%A9%22%23x?q=100%25&r=%20']);
  fc.assert(fc.property(fc.string({ unit: 'binary' }).filter((text) => !text.includes('%')), (text) => {
    expect(new URL(`http://127.0.0.1:80${requestTarget(text)}`).host).toBe('127.0.0.1');
    expect(decodeURIComponent(requestTarget(`/${text}`))).toBe(`/${text}`);
  }), { seed: 1 });
});

describe('under a policy', () => {
  const policy = () => deployPolicy(({ vpc }) => {
    const signal = Signal.http({ port: servers.port, path: '/jobs' });
    return { vpc, protect: [Protection.above(signal, 0)], prefer: [Preference.lowest(signal)] };
  });

  test('1,000 instances, a tenth of them silent, are answered with 1,024 file descriptors', async () => {
    const [idle, busy, mute] = [await servers.add('0'), await servers.add('2'), await servers.add(silent)];
    const fleet = Array.from({ length: 1000 }, (_, n) => launchAt(n % 10 === 0 ? mute : n % 200 === 199 ? idle : busy));
    const environment = policy().start(aws());
    const expected = fleet.filter(({ privateAddress }) => privateAddress === idle).map(({ id }) => id);
    const gone: string[] = [];
    // A busy machine can cut a call short, and Auto Scaling then asks again. The benchmark has the time and the calls that it takes.
    for (let call = 0; call < 20 && gone.length < expected.length; call++) {
      const { ids, record } = outcomeOf(await environment.invoke(policyRequest(fleet.filter(({ id }) => !gone.includes(id)), 10)));
      expect(String(record.errors)).not.toContain('EMFILE');
      gone.push(...ids);
    }
    await environment.stop();
    expect(gone.sort()).toEqual(expected);
  });

  test('a fleet of silent instances cannot use up the descriptors', async () => {
    const mute = await servers.add(silent);
    const { ids, record } = await policy().ask(aws(), policyRequest(Array.from({ length: 1500 }, () => launchAt(mute)), 1500));
    expect(ids).toEqual([]);
    expect(JSON.stringify(record)).not.toContain('EMFILE');
  });
});
