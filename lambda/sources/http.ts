import { get, type IncomingMessage } from 'node:http';
import pLimit from 'p-limit';
import type { Fact, HttpSettings } from '../../src/core/signal-settings';
import { visitInstances } from '../aws/ec2-instances';
import { requestTarget } from './request-target';
import type { Source } from './source';

/** Lambda allows 1,024 file descriptors, and AWS calls need some. */
const MAX_SOCKETS = 600;
/** About as many as a call has time for. */
const REQUESTS_PER_CALL = 3000;
const MAX_REPLY_BYTES = 65_536;
/** Under a policy, silent instances have to leave time to ask those ranked after them. A hook is in no such hurry. */
const POLICY_TIMEOUT_MS = 800;
const HOOK_TIMEOUT_MS = 10_000;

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

async function bodyOf(response: IncomingMessage): Promise<string> {
  const { statusCode = 0 } = response;
  if (statusCode < 200 || statusCode > 299) throw new Error(`HTTP ${statusCode}`);
  const parts: Buffer[] = [];
  let size = 0;
  for await (const part of response) {
    if ((size += part.length) > MAX_REPLY_BYTES) throw new Error(`the reply is over ${MAX_REPLY_BYTES} bytes`);
    parts.push(part);
  }
  return Buffer.concat(parts).toString();
}

export const read: Source<HttpSettings> = async ({ port, path, jsonField, ifMissing }, { ids, protects, put, skip }, context) => {
  const { abortSignal, failed } = context;
  const timeout = context.cause === undefined ? HOOK_TIMEOUT_MS : POLICY_TIMEOUT_MS;
  const target = requestTarget(path);
  const shared = context.call.get('http', () => {
    const open = new Set<{ destroy(error: Error): void }>();
    abortSignal.addEventListener('abort', () => open.forEach((request) => request.destroy(new Error('no answer before the call ended'))));
    return { open, limit: pLimit(MAX_SOCKETS), left: REQUESTS_PER_CALL };
  });

  async function ask(host: string): Promise<Fact> {
    // No agent: a socket kept alive would hold a descriptor, and be dead when the function thaws.
    const request = get({ host, port, path: target, agent: false });
    const timer = setTimeout(() => request.destroy(new Error(`no answer in ${timeout} ms`)), timeout);
    const report = (problem: string) => failed(new Error(`GET ${host}:${port}${target}: ${problem}`));
    shared.open.add(request);
    try {
      const value = numberIn(await bodyOf(await new Promise((resolve, reject) => request.on('response', resolve).on('error', reject))), jsonField);
      if (value === undefined) report(jsonField === undefined ? 'the reply is not a number' : `the reply is not JSON with a number at ${jsonField}`);
      return value ?? 'missing';
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'ECONNREFUSED') return ifMissing ?? 'missing';
      report((error as Error).message);
      return 'unavailable';
    } finally {
      clearTimeout(timer);
      shared.open.delete(request);
      request.destroy();
    }
  }

  const affordable = ids.slice(0, shared.left);
  shared.left -= affordable.length;
  skip(ids.slice(affordable.length));
  const answers: Array<Promise<void>> = [];
  await visitInstances({ ids: affordable, protects, skip }, context, (id, instance) => {
    const address = instance?.privateAddress;
    if (!address) put(id, 'missing');
    else answers.push(shared.limit(async () => (abortSignal.aborted ? undefined : put(id, await ask(address)))));
  });
  await Promise.all(answers);
};
