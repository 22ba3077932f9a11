import type { AgeSettings, Fact, HoldSettings, SpotSettings, TagSettings } from '../../src/core/signal-settings';
import { holdFact, tagFact } from '../../src/core/tags';
import type { Instance } from '../aws/ec2';
import { visitInstances } from './ec2-batches';
import type { SignalReader } from './reader';

type Settings = AgeSettings | TagSettings | HoldSettings | SpotSettings;

function factOf(settings: Settings, { launchTime, tags, lifecycle }: Instance, now: number): Fact {
  switch (settings.kind) {
    case 'age': return Number.isNaN(launchTime) ? 'missing' : (now - launchTime) / 1000;
    case 'tag': return tagFact(settings, tags);
    case 'hold': return holdFact(settings, tags, now);
    case 'spot': return lifecycle === undefined ? 0 : lifecycle === 'spot' ? 1 : 'missing';
  }
}

/** EC2 is eventually consistent, so an instance that it does not know has no value, rather than no tags. */
export const read: SignalReader<Settings> = (settings, reading, context) =>
  visitInstances(reading, context, (id, instance) => {
    reading.put(id, instance ? factOf(settings, instance, context.now) : 'missing');
  });
