import type { ResumeEcsStepSettings } from '../../src/core/step-settings';
import { Cluster } from '../signals/ecs-api';
import { setStatus } from './ecs-status';
import type { Step } from './step';

/** Undoes `drainEcs` for a host that returns from the warm pool. */
export const step: Step<ResumeEcsStepSettings> = async (settings, _state, { action, send }) => {
  if (action.origin === 'EC2') return { status: 'done', detail: 'the instance is new' };
  const cluster = new Cluster(settings.cluster, send);
  await setStatus(cluster, await cluster.hostsOf(action.instanceId), 'DRAINING', 'ACTIVE');
  return { status: 'done' };
};
