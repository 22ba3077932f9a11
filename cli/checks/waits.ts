/** Instances that wait on a lifecycle hook, or that one left behind. */
import { describeMembers, MEMBERS_PER_REQUEST } from '../../lambda/aws/auto-scaling';
import { counted, duration } from '../terminal';
import { fault, note, warning, type Check, type Finding } from './finding';
import type { Subject } from './subject';
import type { HookWait, Wait } from './wait-reader';
import { describeRelease, describeWait, holdingHooks, wayOf } from './wait-text';

const MINUTE = 60_000;
/** An activity starts before its hook does: with booting, or with leaving the load balancer. */
const SLACK = 10 * MINUTE;
/** The last part of a hook's timeout, in which someone should look before the hook cuts work off. */
const LAST_SHARE = 0.25;
const LONG_WAIT = 30 * MINUTE;

interface Level {
  readonly found: typeof fault;
  readonly code: string;
  /** Follows "N instances are". */
  readonly words: (way: string) => string;
  readonly advice: string;
  applies(hooks: readonly HookWait[], waited: number): boolean;
}

/** A wait is reported at the first level that applies. */
const LEVELS: readonly Level[] = [
  {
    found: fault,
    code: 'stuck-waiting',
    words: (way) => `stuck past the timeout, waiting to ${way}`,
    advice: 'Find out why the hook was not completed.',
    applies: (hooks) => hooks.length > 0 && hooks.every(({ timeLeft = 0 }) => timeLeft < -SLACK),
  },
  {
    found: warning,
    code: 'hook-stalled',
    words: (way) => `held up by errors, waiting to ${way}`,
    advice: 'Cure the error.',
    applies: (hooks) => hooks.some(({ stall }) => stall),
  },
  {
    found: warning,
    code: 'near-timeout',
    words: (way) => `close to the timeout, waiting to ${way}`,
    advice: 'At its timeout the hook stops waiting, whatever the instance is doing. Look at the instance before then.',
    applies: (hooks) => hooks.some(({ timeout, timeLeft = Infinity }) => timeLeft < (timeout ?? 0) * LAST_SHARE),
  },
  {
    // Only heartbeats keep a wait going past its timeout. They may mean work, but nothing tells how much to expect.
    found: warning,
    code: 'long-wait',
    words: (way) => `waiting a long time to ${way}`,
    advice: 'Find out what the hook\'s listener waits for.',
    applies: (hooks, waited) => waited > SLACK && hooks.every(({ timeout, heartbeatTimeout }) =>
      timeout === undefined && waited > Math.min(heartbeatTimeout + SLACK, LONG_WAIT)),
  },
  { found: note, code: 'waiting', words: (way) => `waiting to ${way}`, advice: '', applies: () => true },
];

/** `waits` are of one transition, the longest first. Each finding describes its longest. */
function* judge(waits: readonly Wait[]): Iterable<Finding> {
  const levels = waits.map((wait) => LEVELS.find((level) => level.applies(holdingHooks(wait), wait.waited ?? 0)));
  for (const level of LEVELS) {
    const these = waits.filter((_, n) => levels[n] === level);
    if (these.length === 0) continue;
    const [longest] = these;
    const hooks = holdingHooks(longest).map(({ name }) => name).join(' or ') || 'a hook';
    const time = longest.waited === undefined ? '' : `, ${these.length > 1 ? 'the longest ' : ''}for ${duration(longest.waited)}`;
    const problem = `${counted(these.length, 'instance is', 'instances are')} ${level.words(wayOf(longest))} on ${hooks}${time}.`;
    const fix = `${level.advice} ${describeRelease(longest)}`.trim();
    const finding = level.found(level.code, problem, fix, ...longest.commands);
    yield { ...finding, details: describeWait(longest), instances: these.map(({ id }) => id) };
  }
}

/** With several hooks, an instance that has no execution on one may be waiting on another. */
async function* withoutSteps(waits: readonly Wait[], { session }: Subject): AsyncIterable<Finding> {
  const suspects = waits.filter(({ waited = 0, hooks }) =>
    waited > SLACK && hooks.length > 0 && hooks.every(({ isRunning }) => isRunning === false));
  if (suspects.length === 0) return;
  // An execution may have ended in the ordinary way since the group was read.
  const asked = suspects.slice(0, MEMBERS_PER_REQUEST).map(({ id }) => id);
  const waiting = (await describeMembers(session.send, asked)).filter(({ state }) => state.endsWith(':Wait'));
  const instances = suspects.map(({ id }) => id)
    .filter((id, n) => n >= MEMBERS_PER_REQUEST || waiting.some((member) => member.id === id));
  if (instances.length === 0) return;

  const { hooks } = suspects[0];
  const problem = `No steps are running for ${counted(instances.length, 'instance')} waiting on ${hooks.map(({ name }) => name).join(' or ')}, so it will time out.`;
  const commands = hooks.map(({ logGroup }) => session.command('aws', 'logs', 'tail', logGroup!, '--since', '1h'));
  yield { ...fault('no-execution', problem, 'Read the log of the function that starts them.', ...commands), instances };
}

export const checkWaits: Check = async function* (subject) {
  const { members, waits, failure } = await subject.waits();
  const inState = (pattern: RegExp) => members.filter(({ state }) => pattern.test(state)).map(({ id }) => id);

  const retained = inState(/:Retained$/);
  if (retained.length > 0) {
    const problem = `${counted(retained.length, 'instance was', 'instances were')} retained after an abandoned drain: billed, uncounted, and waiting for a person.`;
    const command = subject.session.command(
      ...['aws', 'autoscaling', 'terminate-instance-in-auto-scaling-group'],
      ...['--instance-id', retained[0], '--no-should-decrement-desired-capacity'],
    );
    const fix = 'Save what you need from each, then terminate it.';
    yield { ...fault('retained', problem, fix, command), instances: retained };
  }
  const terminating = inState(/^Terminating(:Proceed)?$/);
  if (terminating.length > 0) {
    const problem = `${counted(terminating.length, 'instance is', 'instances are')} terminating, which includes a load balancer's deregistration delay.`;
    yield { ...note('terminating', problem), instances: terminating };
  }
  const standby = inState(/Standby$/);
  if (standby.length > 0) {
    const problem = `${counted(standby.length, 'instance is', 'instances are')} in standby: billed, uncounted, and never scaled in.`;
    yield { ...note('standby', problem), instances: standby };
  }

  for (const transition of ['terminate', 'launch']) {
    const these = waits.filter((wait) => wait.transition === transition);
    yield* judge(these);
    yield* withoutSteps(these, subject);
  }
  if (failure) throw failure;
};
