/**
 * How settings travel in a function's environment: as JSON in one variable.
 * CloudFormation cannot escape a quote in a user's deploy-time text, so such a text has a variable of its own,
 * which the JSON names.
 */
import { SETTINGS_VARIABLE } from './names';

export const textVariable = (place: number) => `SCALE_IN_VALUE_${place}`;
export const textReference = (variable: string) => ({ $variable: variable });

export function parseSettings<Settings>(variables: Readonly<Record<string, string | undefined>>): Settings {
  return JSON.parse(
    variables[SETTINGS_VARIABLE]!,
    (_key, value) => (value?.$variable ? variables[value.$variable] ?? '' : value),
  );
}
