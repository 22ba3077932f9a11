import { configFromEnvironment } from './aws/environment';
import { lightClient } from './aws/light-client';
import { settingsFromEnvironment } from './aws/settings';
import { keepTable, type KeeperEvent } from './leases/keeper';

/** Under the function's timeout, so that the log names the call that hung. */
const GIVE_UP_AFTER_MS = 50_000;

export const handler = (event: KeeperEvent): Promise<void> => keepTable(settingsFromEnvironment(), event, {
  send: lightClient(configFromEnvironment(), AbortSignal.timeout(GIVE_UP_AFTER_MS)),
  now: Date.now(),
  log: (instanceId, message) => process.stdout.write(`${JSON.stringify({ record: 'leases', instanceId, message })}\n`),
});
