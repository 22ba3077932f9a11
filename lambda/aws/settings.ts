import { SETTINGS_VARIABLE } from '../../src/core/names';

/** What the construct gave this function with `BundledFunction.configure`. */
export function settingsFromEnvironment<Settings>(): Settings {
  return JSON.parse(process.env[SETTINGS_VARIABLE]!);
}
