/** `cdk-scale-in explain`: who would go now, and why. */
import { LambdaClient } from '@aws-sdk/client-lambda';
import { totalAsked } from '../../src/core/request';
import { shortName } from '../aws/arn';
import { describeGroup, openGroup, type Group } from '../aws/group';
import { readFunction } from '../aws/policy-function';
import type { Session, SessionOptions } from '../aws/session';
import { deployedRules } from '../deployed-settings';
import { CliError, EXIT } from '../errors';
import { counted, printJson, printLines, someOf } from '../terminal';
import { describeFile } from '../text-file';
import { byHandler, notInvoked } from './by-handler';
import { byRules, withheld, type Permits } from './by-rules';
import { listMembers, requestFor } from './likely-request';
import { inferPurchaseOptions, SPOT_SIGNAL } from './purchase-options';
import { describeRequest, listing, rowsOf } from './report';
import { readSavedRequest } from './saved-request';
import { Survey } from './survey';

export interface ExplainOptions extends SessionOptions, Permits {
  readonly cause?: string;
  readonly count?: number;
  readonly request?: string;
  readonly all?: boolean;
  readonly json?: boolean;
}

const STATUS = { goes: EXIT.ok, held: EXIT.found, unknown: EXIT.unreadable };
const MAX_ERRORS = 10;

async function readPolicy(session: Session, { name, policies, policyFunction: fn }: Group) {
  if (!fn) throw new CliError(`${name} has no function among its termination policies (${policies.join(', ')})`, 'Try those policies with the simulate command');
  const configuration = await readFunction(session.client(LambdaClient, 'lambda'), fn);
  if (!configuration) throw new CliError(`${fn.arn} does not exist, so nothing is terminated`, 'Run doctor for the way out', EXIT.found);
  return { fn, version: configuration.Version, settings: deployedRules(configuration) };
}

/** Returns the exit status. */
export async function explain(nameOrArn: string, options: ExplainOptions): Promise<number> {
  const saved = options.request === undefined ? undefined : await readSavedRequest(options.request);
  const { session, group } = await openGroup(nameOrArn, options);
  if (saved && saved.request.groupName !== group.name) {
    throw new CliError(`${describeFile(options.request!)} is a request for the group "${saved.request.groupName}"`, 'Name that group');
  }
  const { fn, version, settings } = await readPolicy(session, group);

  const cause = saved?.request.cause ?? options.cause ?? 'SCALE_IN';
  const zones = new Map([
    ...(group.described.Instances ?? []).map(({ InstanceId, AvailabilityZone }) => [InstanceId!, AvailabilityZone!] as const),
    ...(saved?.request.candidates ?? []).map(({ id, zone }) => [id, zone] as const),
  ]);
  const aws = await session.lightConfig();
  const survey = new Survey(aws, { groupName: group.name, cause, zoneOf: (id) => zones.get(id) }, (left) => {
    if (process.stderr.isTTY) printLines([`Reading within AWS's rate limits: ${counted(left, 'instance')} to go.`], process.stderr);
  });
  // A user's function is asked later, and only about those that the policy would ask it about.
  const signals = settings?.signals.filter((signal) => signal.kind !== 'function' && !withheld(signal, options)) ?? [];
  await inferPurchaseOptions(group, signals, survey);
  const everyone = await survey.read([SPOT_SIGNAL, ...signals], [...zones.keys()]);

  const members = listMembers(group, survey.factsOf(SPOT_SIGNAL));
  const count = options.count ?? (cause === 'SCALE_IN' ? Math.max(1, group.surplus) : 1);
  const { event, request } = saved ?? requestFor(group, members, cause, count);
  const ids = new Set(members.map(({ id }) => id));
  const gone = request.candidates.filter(({ id }) => !ids.has(id));
  const listed = [...members, ...gone.map((candidate) => ({ ...candidate, weight: 1, inService: false, barred: 'no longer in the group' }))];

  const outcome = settings
    ? await byRules({ settings, request, aws, survey, everyone, permits: options, fallbacks: group.policies.filter((policy) => policy !== fn.arn) })
    : options.invoke ? await byHandler(session, fn, { event, request }, listed) : notInvoked({ event, request });

  const failures = [...survey.failures].slice(0, MAX_ERRORS).map(([problem, names]) => `${[...names].join(', ').replace(/^spot\b/, 'purchase option')}: ${problem}`);
  const errors = [...failures, ...outcome.errors];
  const unoffered = saved ? 0 : count - totalAsked(request);
  const isSuspended = group.described.SuspendedProcesses?.some(({ ProcessName }) => ProcessName === 'Terminate');
  const summary = [
    ...outcome.summary,
    ...(unoffered > 0 ? [`Auto Scaling can offer only ${count - unoffered} of the ${count} asked: the rest is protected from scale-in, or not in service.`] : []),
    ...(gone.length > 0 ? [`No longer in the group: ${someOf(gone.map(({ id }) => id))}.`] : []),
    ...(isSuspended ? ['The Terminate process is suspended, so nobody goes whatever the function answers.'] : []),
  ];
  const isGuess = !saved && [...survey.factsOf(SPOT_SIGNAL).values()].includes('unavailable');
  const result = isGuess || outcome.result === 'unknown' ? 'unknown' : unoffered > 0 || isSuspended ? 'held' : outcome.result;

  const instances = rowsOf(outcome, listed, request);
  if (options.json) {
    const { rules, answer = null } = outcome;
    printJson({ formatVersion: 1, group: group.name, function: fn.arn, version, rules, result, answer, summary, errors, request: event, instances });
  } else {
    printLines([
      describeGroup(group),
      `Function: ${shortName(fn)}, version ${version}`,
      ...outcome.rules.map((rule) => `  ${rule}`),
      `${saved ? 'Saved' : 'Likely'} request: ${describeRequest(request)}`,
      '',
      ...listing(instances, outcome, Boolean(options.all)),
      '',
      ...summary,
    ]);
    printLines(errors.map((error) => `error: ${error}`), process.stderr);
  }
  return STATUS[result];
}
