import type { AwaitLeasesStepSettings } from '../../src/core/step-settings';
import { configFromEnvironment } from '../aws/environment';
import { lightClient } from '../aws/light-client';
import { awaitLeases, type Doubt } from '../leases/drain';
import { LeaseTable } from '../leases/table';
import type { Step } from './step';

/** A table that hangs has to become an error here, so that the hook still sends its heartbeat. */
const GIVE_UP_AFTER_MS = 10_000;

export const step: Step<AwaitLeasesStepSettings, Doubt> = (settings, state, context) => {
  const table = new LeaseTable(settings, lightClient(configFromEnvironment(), AbortSignal.timeout(GIVE_UP_AFTER_MS)));
  return awaitLeases((cordon, closed) => table.setCordon(context.action.instanceId, cordon, closed), state, context);
};
