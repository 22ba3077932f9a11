import type { SignalKind, SignalSettings } from '../../src/core/signal-settings';
import type { Source } from './source';

type Adapter<Kind extends SignalKind> = () => Promise<{ read: Source<Extract<SignalSettings, { kind: Kind }>> }>;

/** Each adapter is a bundle file of its own, loaded when a rule first needs it. */
const ADAPTERS: { [Kind in SignalKind]: Adapter<Kind> } = {
  metric: () => import('./cloudwatch'),
  age: () => import('./ec2'),
  tag: () => import('./ec2'),
  hold: () => import('./ec2'),
  spot: () => import('./ec2'),
  ecsTasks: () => import('./ecs-tasks'),
  leases: () => import('./leases'),
  http: () => import('./http'),
  function: () => import('./function'),
};

export const readSignal: Source<SignalSettings> = async (settings, reading, context) => {
  const { read } = await ADAPTERS[settings.kind]();
  await (read as Source<SignalSettings>)(settings, reading, context);
};
