import { CALLER_TIMEOUT_MS } from '../src/core/names';
import type { PolicySettings } from '../src/core/policy-settings';
import { configFromEnvironment } from './aws/environment';
import { settingsFromEnvironment } from './aws/settings';
import { answer } from './policy/answer';
import { systemClock as clock } from './policy/time-box';
import { Store } from './signals/reader';

const FOLLOWS_AT_ONCE_MS = 250;

const warm = new Store();
let loadedAt: number | undefined = clock.now();

/** When Auto Scaling began to wait. The clock starts with the process, and a cold call has waited since then. */
function callStart(): number {
  const now = clock.now();
  const isCold = loadedAt !== undefined && now - loadedAt < FOLLOWS_AT_ONCE_MS && now < CALLER_TIMEOUT_MS;
  loadedAt = undefined;
  return isCold ? 0 : now;
}

export async function handler(event: unknown): Promise<{ InstanceIDs: string[] }> {
  const options = { startedAt: callStart(), clock, aws: configFromEnvironment(), warm };
  const { ids, record } = await answer(settingsFromEnvironment<PolicySettings>(), event, options);
  // Lambda wraps what goes through `console`, and CloudWatch then finds no metrics in it.
  process.stdout.write(`${JSON.stringify(record)}\n`);
  return { InstanceIDs: ids };
}
