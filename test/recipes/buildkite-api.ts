/** As much of Buildkite's agent API as lets the real agent register and run jobs. Its queue never runs dry. */
import { randomUUID } from 'node:crypto';
import { serveJson } from './json-server';

/** @param commandFor the script of the nth build */
export async function startBuildkiteApi(commandFor: (n: number) => string) {
  const builds = new Map<string, { id: string; command: string; accepted?: boolean; exitStatus?: string }>();
  const job = (id: string) => ({
    id,
    state: 'running',
    chunks_max_size_bytes: 100_000,
    env: {
      BUILDKITE_JOB_ID: id,
      BUILDKITE_AGENT_NAME: 'runner',
      BUILDKITE_COMMAND: builds.get(id)!.command,
      BUILDKITE_SKIP_CHECKOUT: 'true',
      BUILDKITE_REPO: '.',
      BUILDKITE_COMMIT: 'HEAD',
      BUILDKITE_BRANCH: 'main',
      BUILDKITE_ORGANIZATION_SLUG: 'example',
      BUILDKITE_PIPELINE_SLUG: 'example',
      BUILDKITE_PIPELINE_PROVIDER: 'custom',
    },
  });

  const server = await serveJson(([resource, id, action], body) => {
    if (resource === 'register') {
      const intervals = { ping_interval: 1, job_status_interval: 5, heartbeat_interval: 60 };
      return { id: randomUUID(), name: body.name, access_token: 'access', ...intervals };
    }
    if (resource === 'ping') {
      const next = randomUUID();
      builds.set(next, { id: next, command: commandFor(builds.size) });
      return { job: job(next) };
    }
    if (resource !== 'jobs') return {};
    if (action === 'accept') builds.get(id)!.accepted = true;
    if (action === 'finish') builds.get(id)!.exitStatus = body.exit_status;
    return action === 'data' ? { exists: true } : job(id);
  });
  return { ...server, accepted: () => [...builds.values()].filter(({ accepted }) => accepted) };
}
