import * as fs from 'node:fs';
import * as path from 'node:path';

/** `client/install.sh` with the script inside it, gzipped and in base 64. `scripts/pack-client.ts` writes it. */
const INSTALLER = path.join(__dirname, '..', '..', 'client', 'installer.txt');

/** @internal */
export interface ClientSettings {
  readonly table: string;
  readonly region: string;
  readonly keyPrefix: string;
  readonly stopCommand?: string;
  readonly resumeCommand?: string;
}

/**
 * Lines that write the text to a file as it is. A quoted here-document expands nothing, deploy-time values included.
 */
function writeFile(name: string, text = ''): string[] {
  let end = 'END_OF_TEXT';
  while (text.includes(end)) end += '_';
  // The shell would take the carriage returns of a file from Windows for part of each command.
  return [`cat >"$to/${name}" <<'${end}'`, ...text.split(/\r?\n/), end];
}

/**
 * The lines run in a subshell, so that the script around them keeps its own options and variables.
 *
 * @internal
 */
export function installCommands({ table, region, keyPrefix, stopCommand, resumeCommand }: ClientSettings): string[] {
  return [
    '(set -e; to=${SCALE_IN_LEASE_ROOT-}/etc/scale-in-lease; mkdir -p "$to"; chmod 700 "$to"',
    `echo '${table} ${region} ${keyPrefix}' >"$to/table"`,
    ...writeFile('stopCommand', stopCommand),
    ...writeFile('resumeCommand', resumeCommand),
    `to=$(echo ${fs.readFileSync(INSTALLER, 'utf8').trim()} | base64 -d | gzip -d); eval "$to")`,
  ];
}
