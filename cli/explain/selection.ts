/** Which instances Auto Scaling would offer, and which of them the termination policies would let go. */
import { totalAsked, type Request } from '../../src/core/request';
import type { Subject } from '../checks/subject';
import { isCliError } from '../errors';
import { someOf } from '../terminal';
import { byHandler, notInvoked } from './by-handler';
import { byRules, withheld, type Permits } from './by-rules';
import { listMembers, requestFor, type Listed } from './members';
import { undecided, type Outcome } from './outcome';
import { inferPurchaseOptions, SPOT_SIGNAL } from './purchase-options';
import type { PolicyRequest, SavedRequest } from './saved-request';
import { Survey } from './survey';

export interface Selection extends PolicyRequest {
  readonly listed: readonly Listed[];
  readonly outcome: Outcome;
}

export interface Question extends Permits {
  readonly cause: string;
  readonly count: number;
  readonly saved?: SavedRequest;
  /** Scale-in protection keeps no instance from being offered. */
  readonly ignoresProtection?: boolean;
}

const MAX_ERRORS = 10;

/** A clause, if Auto Scaling has too few instances to offer. */
function tooFewToOffer(members: readonly Listed[], offerable: number, count: number): string | undefined {
  if (offerable >= count) return undefined;
  const reasons = [...new Set(members.flatMap(({ barred }) => barred ?? []))];
  const why = reasons.length > 0 ? `the rest is ${reasons.join(', or ')}` : 'the group has no more';
  return `Auto Scaling can offer only ${offerable} of the ${count} asked: ${why}`;
}

function byPredefinedPolicies(request: Request): Outcome {
  const ids = request.candidates.map(({ id }) => id);
  return undecided(request, 'the predefined policies choose', {
    result: 'goes',
    choice: { ids, isTie: ids.length > totalAsked(request) },
    remarks: ['No function chooses, so the choice takes no account of work.'],
  });
}

export async function select(subject: Subject, question: Question): Promise<Selection> {
  const { session, group, localFunction } = subject;
  const { cause, count, saved } = question;
  // If the function cannot be read, a check says why.
  const deployed = await Promise.all([subject.configuration(), subject.settings()]).catch((error) => {
    if (!isCliError(error)) throw error;
  });
  const [configuration, settings] = deployed ?? [];

  const zones = new Map([
    ...(group.described.Instances ?? []).map((one) => [one.InstanceId!, one.AvailabilityZone!] as const),
    ...(saved?.named ?? []).map(({ id, zone }) => [id, zone] as const),
  ]);
  const survey = new Survey(session, { groupName: group.name, cause, settings, zoneOf: (id) => zones.get(id) });
  // A user's function is asked later, and only about those that the policy would ask it about.
  const signals = settings?.signals.filter((signal) => signal.kind !== 'function' && !withheld(signal, question)) ?? [];
  await inferPurchaseOptions(group, signals, survey);
  const everyone = await survey.read([SPOT_SIGNAL, ...signals], [...zones.keys()]);

  const members = listMembers(group, survey.factsOf(SPOT_SIGNAL), question.ignoresProtection);
  const { event, request } = saved?.requestAmong(members, group.arn) ?? requestFor(group, members, cause, count);
  const ids = new Set(members.map(({ id }) => id));
  const gone = request.candidates.filter(({ id }) => !ids.has(id))
    .map((candidate) => ({ ...candidate, weight: 1, inService: false, barred: 'no longer in the group' }));
  const listed = [...members, ...gone];

  const judge = async (): Promise<Outcome> => {
    if (settings) return byRules({ settings, request, survey, everyone, permits: question });
    if (configuration && question.invoke) return byHandler(session, localFunction!, { event, request }, listed);
    if (configuration) return notInvoked(request);
    if (!group.policyFunction) return byPredefinedPolicies(request);
    // The function is gone, or could not be read.
    return undecided(request, 'the function decides', { result: deployed ? 'held' : 'unknown' });
  };
  const judged = await judge();

  const failures = [...survey.failures].slice(0, MAX_ERRORS)
    .map(([problem, names]) => `${[...names].join(', ').replace(/^spot\b/, 'purchase option')}: ${problem}`);
  const isGuess = !saved && [...survey.factsOf(SPOT_SIGNAL).values()].includes('unavailable');
  const shortOffer = saved ? undefined : tooFewToOffer(members, totalAsked(request), count);
  const outcome: Outcome = {
    ...judged,
    result: isGuess || judged.result === 'unknown' ? 'unknown' : shortOffer ? 'held' : judged.result,
    proviso: judged.proviso ?? (isGuess ? 'The purchase options could not be read. By a guess at them:' : undefined),
    obstacle: [shortOffer, judged.obstacle].filter(Boolean).join(', and ') || undefined,
    errors: [...failures, ...judged.errors],
    remarks: [
      ...judged.remarks,
      ...(gone.length > 0 ? [`No longer in the group: ${someOf(gone.map(({ id }) => id))}.`] : []),
      ...saved?.remarks ?? [],
    ],
  };
  return { event, request, listed, outcome };
}
