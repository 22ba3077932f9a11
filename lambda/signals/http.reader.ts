import { createSecureContext } from 'node:tls';
import type { Fact, HttpSettings } from '../../src/core/signal-settings';
import { visitInstances } from './ec2-batches';
import { HttpClient } from './http-client';
import type { ReadContext, SignalReader } from './reader';
import { requestTarget } from './request-target';

/** About as many as a call has time for. */
const REQUESTS_PER_CALL = 3000;
const KEPT_FOR_PROTECTIONS = 300;
/** Under a policy, silent instances have to leave time to ask those ranked after them. A hook is in no such hurry. */
const POLICY_TIMEOUT_MS = 800;
const HOOK_TIMEOUT_MS = 10_000;
/** Twice the most candidates that a call can have. */
const MAX_REMEMBERED = 60_000;

/** A field whose name has dots in it wins over a path through nested objects. */
function numberIn(body: string, jsonField: string | undefined): number | undefined {
  try {
    let value = JSON.parse(body.trim());
    if (jsonField !== undefined) value = value[jsonField] ?? jsonField.split('.').reduce((at, name) => at[name], value);
    return typeof value === 'boolean' || Number.isFinite(value) ? Number(value) : undefined;
  } catch {
    return undefined;
  }
}

/** Returns a function that gets the fact from the instance at an address. */
function asker({ port, path, jsonField, ifMissing, tls }: HttpSettings, context: ReadContext) {
  const timeoutMs = context.cause === undefined ? HOOK_TIMEOUT_MS : POLICY_TIMEOUT_MS;
  const client = context.call.get('http client', () => new HttpClient(context.abortSignal, timeoutMs));
  const ca = tls?.caCertificate;
  const target = {
    port,
    path: requestTarget(path),
    tls: tls && {
      servername: tls.serverName,
      secureContext: context.warm.get(`tls ${ca}`, () => createSecureContext({ ca })),
    },
  };
  const noNumber = `the reply is not ${jsonField === undefined ? 'a number' : `JSON with a number at ${jsonField}`}`;

  // One example of each problem, so that a hundred silent instances do not crowd other causes out of the log.
  const reported = new Set<string>();
  const report = (host: string, problem: string, kind = problem) => {
    if (!reported.has(kind)) context.failed(new Error(`GET ${host}:${port}${target.path}: ${problem}`));
    reported.add(kind);
  };

  return (host: string) => client.get({ ...target, host }).then((body): Fact => {
    const value = numberIn(body, jsonField);
    if (value === undefined) report(host, noNumber);
    return value ?? 'missing';
  }, ({ code, message }: NodeJS.ErrnoException): Fact => {
    if (code === 'ECONNREFUSED') return ifMissing ?? 'missing';
    report(host, message, code);
    return 'unavailable';
  });
}

export const read: SignalReader<HttpSettings> = async (settings, { ids, protects, put, skip }, context) => {
  const requests = context.call.get('http requests', () => ({ left: REQUESTS_PER_CALL }));
  const affordable = ids.slice(0, Math.max(0, requests.left - (protects ? 0 : KEPT_FOR_PROTECTIONS)));
  requests.left -= affordable.length;
  skip(ids.slice(affordable.length));

  const factAt = asker(settings, context);
  const answers: Array<Promise<void>> = [];
  const ask = (id: string, address: string) => answers.push(factAt(address).then((fact) => put(id, fact)));

  // An instance keeps its primary address for life, and reading EC2's description of it costs more than asking it.
  const addresses = context.warm.get('addresses', () => new Map<string, string>());
  if (addresses.size > MAX_REMEMBERED) addresses.clear();
  const unknown: string[] = [];
  for (const id of affordable) {
    const address = context.addressOf?.(id) ?? addresses.get(id);
    if (address) ask(id, address);
    else unknown.push(id);
  }
  await visitInstances({ ids: unknown, protects, skip }, context, (id, instance) => {
    if (!instance?.privateAddress) return put(id, 'missing');
    addresses.set(id, instance.privateAddress);
    ask(id, instance.privateAddress);
  });
  await Promise.all(answers);
};
