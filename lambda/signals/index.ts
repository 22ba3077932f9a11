import { SIGNAL_TRAITS, type SignalSettings } from '../../src/core/signal-settings';
import type { SignalReader } from './reader';

/** Each reader is a bundle file of its own, loaded when a rule first needs it. */
export const readSignal: SignalReader<SignalSettings> = async (settings, reading, context) => {
  const { read } = await import(`./${SIGNAL_TRAITS[settings.kind].reader}.reader.ts`);
  await read(settings, reading, context);
};
