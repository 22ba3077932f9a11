import { SHELL_DOCUMENT, type AwaitHttpStepSettings } from '../../src/core/step-settings';
import { requestTarget } from '../signals/request-target';
import { script, word } from './shell';
import type { Step } from './step';
import { runCommand, type CommandState } from './systems-manager';

const NOT_YET = 75;
/** A shell reports a death by signal from here up. */
const KILLED = 128;

/** Asks for about 20 s. Short commands survive a reboot during start-up, report the latest answer, and leave nothing running behind. */
function commands(url: string): string[] {
  return script('curl', [
    `url=${word(url)}`,
    'for _ in 1 2 3 4 5 6 7 8 9 10; do',
    '  status=$(curl -q --silent --globoff --path-as-is --noproxy \'*\' --max-time 10 --output /dev/null --write-out \'%{http_code}\' "$url")',
    '  case $status in 2??) exit 0 ;; esac',
    '  sleep 2',
    'done',
    'case $status in 000) echo \'no answer\' ;; *) echo "HTTP $status" ;; esac >&2',
    `exit ${NOT_YET}`,
  ]);
}

export const step: Step<AwaitHttpStepSettings, CommandState> = async ({ port, path }, state, context) => {
  const url = `http://127.0.0.1:${port}${requestTarget(path)}`;
  const outcome = await runCommand({ document: SHELL_DOCUMENT, parameters: { commands: commands(url) } }, state, context);
  const { status, detail, final, exitStatus = NOT_YET } = outcome;
  if (status !== 'failed' || final || (exitStatus !== NOT_YET && exitStatus < KILLED)) return outcome;
  return { status: 'waiting', detail: `${url}: ${detail}`, state: { round: (state?.round ?? 0) + 1 }, retryAfter: 1 };
};
