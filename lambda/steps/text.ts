import type { Text } from '../../src/core/step-settings';

export function textOf(text: Text): string {
  const value = typeof text === 'string' ? text : process.env[text.$variable];
  if (value === undefined) throw new Error(`The function's environment lacks ${JSON.stringify(text)}`);
  return value;
}
