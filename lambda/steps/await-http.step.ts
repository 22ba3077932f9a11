/** Sends short probes until one succeeds. They change nothing, so a probe may run twice, and is never cancelled. */
import { SHELL_DOCUMENT, type AwaitHttpStepSettings } from '../../src/core/step-settings';
import { readCommand, sendCommand } from '../aws/systems-manager';
import { requestTarget } from '../signals/request-target';
import { commentOf, NO_AGENT, pause, rejectionOf, STALLED_AFTER_SECONDS } from './run-once';
import { script, word } from './shell';
import type { Step, Waiting } from './step';

interface ProbeState {
  /** The probe that is under way, and when it was sent. */
  readonly commandId?: string;
  readonly since?: number;
  /** What the last probe to end found, and when. */
  readonly answer?: string;
  readonly answeredAt?: number;
}

const NOT_YET = 75;
/** A shell reports a death by signal from here up. */
const KILLED = 128;
const DELIVERY_SECONDS = 30;
const RUN_SECONDS = 60;

/** Asks for about 20 s, so that a reboot costs little and the log has the latest answer. */
function probe(url: string): string[] {
  return script('curl', [
    `url=${word(url)}`,
    'for _ in 1 2 3 4 5 6 7 8 9 10; do',
    '  status=$(curl -q --silent --globoff --path-as-is --noproxy \'*\' --max-time 10 \\',
    '    --output /dev/null --write-out \'%{http_code}\' "$url")',
    '  result=$?',
    '  case $status in 2??) exit 0 ;; esac',
    '  [ "$result" != 28 ] || break # curl timed out',
    '  sleep 2',
    'done',
    'case $status in 000) echo \'no answer\' ;; *) echo "HTTP $status" ;; esac >&2',
    `exit ${NOT_YET}`,
  ]);
}

export const step: Step<AwaitHttpStepSettings, ProbeState> = async ({ port, path }, before = {}, context) => {
  const { send, now, startedAt, action: { instanceId } } = context;
  const url = `http://127.0.0.1:${port}${requestTarget(path)}`;
  const { commandId, since = now } = before;
  let { answer, answeredAt } = before;
  const waiting = (current: ProbeState, retryAfter: number, problem?: string): Waiting<ProbeState> => {
    const stalled = now - (answeredAt ?? startedAt) >= STALLED_AFTER_SECONDS * 1000;
    const detail = `${url}: ${problem ?? (stalled ? NO_AGENT : answer ?? 'asking')}`;
    return { status: 'waiting', detail, state: { ...current, answer, answeredAt }, retryAfter, stalled };
  };

  if (commandId) {
    const { status, failure, exitStatus } = await readCommand(send, instanceId, commandId);
    if (status === 'Success') return { status: 'done', detail: `command ${commandId}` };
    if (exitStatus !== undefined && exitStatus !== NOT_YET && exitStatus < KILLED) {
      return { status: 'failed', detail: failure! };
    }
    if (exitStatus !== undefined) [answer, answeredAt] = [failure, now];
    // A probe stays in progress if its agent goes away, as in a reboot.
    const waited = (now - since) / 1000;
    if (!failure && waited < DELIVERY_SECONDS + RUN_SECONDS) return waiting({ commandId, since }, pause(waited));
  }

  try {
    const sent = await sendCommand(send, instanceId, {
      document: SHELL_DOCUMENT,
      parameters: { commands: probe(url), executionTimeout: [String(RUN_SECONDS)] },
      comment: commentOf(context),
      deliverySeconds: DELIVERY_SECONDS,
    });
    return sent ? waiting({ commandId: sent, since: now }, 2) : waiting({}, 5, NO_AGENT);
  } catch (error) {
    return rejectionOf(error, SHELL_DOCUMENT) ?? Promise.reject(error);
  }
};
