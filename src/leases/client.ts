import * as fs from 'node:fs';
import * as path from 'node:path';

const SOURCE = path.join(__dirname, '..', '..', 'client', 'scale-in-lease.sh');
const DIRECTORY = '/usr/local/bin';
const END = 'END_OF_SCALE_IN_LEASE';

/** @internal */
export interface ClientSettings {
  readonly table: string;
  readonly region: string;
  readonly keyPrefix: string;
  readonly stopCommand?: string;
  readonly resumeCommand?: string;
}

/**
 * The script as an instance gets it. Comments and layout are left out, to spare user data and so that they can change without replacing instances.
 *
 * @internal
 */
export function clientScript({ table, region, keyPrefix }: ClientSettings): string[] {
  const values: Record<string, string> = { TABLE: table, REGION: region, KEY_PREFIX: keyPrefix };
  return fs.readFileSync(SOURCE, 'utf8')
    .replace(/@(TABLE|REGION|KEY_PREFIX)@/g, (_, name) => values[name])
    .split('\n')
    .map((line) => line.trim())
    .filter((line) => line !== '' && !/^#(?!!| shellcheck )/.test(line));
}

/** @internal */
export function installCommands(settings: ClientSettings): string[] {
  const file = `${DIRECTORY}/scale-in-lease`;
  return [`mkdir -p ${DIRECTORY}`, `cat >${file} <<'${END}'`, ...clientScript(settings), END, `chmod 755 ${file}`];
}
