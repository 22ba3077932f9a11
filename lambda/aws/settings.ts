import { parseSettings } from '../../src/core/settings-variables';

/** What the construct gave this function with `BundledFunction.configure`. */
export function settingsFromEnvironment<Settings>(): Settings {
  return parseSettings(process.env);
}
