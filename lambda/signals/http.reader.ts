import type { HttpSettings } from '../../src/core/signal-settings';
import { visitInstances } from './ec2-batches';
import { HttpClient } from './http-client';
import { requestTarget } from './request-target';
import type { SignalReader } from './reader';

/** About as many as a call has time for. */
const REQUESTS_PER_CALL = 3000;
/** Under a policy, silent instances have to leave time to ask those ranked after them. A hook is in no such hurry. */
const POLICY_TIMEOUT_MS = 800;
const HOOK_TIMEOUT_MS = 10_000;
/** Twice the most candidates that a call can have. */
const MAX_REMEMBERED = 60_000;

/** A field whose name has dots in it wins over a path through nested objects. */
function numberIn(body: string, jsonField: string | undefined): number | undefined {
  try {
    const reply = JSON.parse(body.trim());
    const value = jsonField === undefined ? reply : reply[jsonField] ?? jsonField.split('.').reduce((at, name) => at[name], reply);
    return Number.isFinite(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

export const read: SignalReader<HttpSettings> = async ({ port, path, jsonField, ifMissing }, { ids, protects, put, skip }, context) => {
  const target = requestTarget(path);
  const shared = context.call.get('http', () => ({
    client: new HttpClient(context.abortSignal, context.cause === undefined ? HOOK_TIMEOUT_MS : POLICY_TIMEOUT_MS),
    left: REQUESTS_PER_CALL,
  }));
  // An instance keeps its primary address for life, and reading EC2's description of it costs more than asking it.
  const addresses = context.warm.get('addresses', () => new Map<string, string>());
  if (addresses.size > MAX_REMEMBERED) addresses.clear();

  // One example of each problem, so that a hundred silent instances do not crowd other causes out of the log.
  const reported = new Set<string>();
  const report = (address: string, problem: string, kind = problem) => {
    if (!reported.has(kind)) context.failed(new Error(`GET ${address}:${port}${target}: ${problem}`));
    reported.add(kind);
  };

  const answers: Array<Promise<void>> = [];
  const ask = (id: string, address: string) => answers.push(shared.client.get(address, port, target).then((body) => {
    const value = numberIn(body, jsonField);
    if (value === undefined) report(address, jsonField === undefined ? 'the reply is not a number' : `the reply is not JSON with a number at ${jsonField}`);
    put(id, value ?? 'missing');
  }, ({ code, message }: NodeJS.ErrnoException) => {
    if (code !== 'ECONNREFUSED') report(address, message, code);
    put(id, code === 'ECONNREFUSED' ? ifMissing ?? 'missing' : 'unavailable');
  }));

  const affordable = ids.slice(0, shared.left);
  shared.left -= affordable.length;
  skip(ids.slice(affordable.length));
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
