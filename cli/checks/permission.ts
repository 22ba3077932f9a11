/** Whether the group's service-linked role may invoke exactly what the group lists. */
import { ListAliasesCommand } from '@aws-sdk/client-lambda';
import pMap from 'p-map';
import { placeOf, shortName, type FunctionArn } from '../aws/arn';
import { AwsFailure } from '../aws/failure';
import { blocker, warning, type Check } from './finding';
import { covers, invokeStatements, type InvokeStatement } from './resource-policy';
import type { Subject } from './subject';

const ROLE_PATH = ':role/aws-service-role/autoscaling.amazonaws.com/';
const EFFECT = 'Auto Scaling cannot call the function, so nothing is terminated.';

type CodeAndProblem = [code: string, problem: string];

const roleName = (arn: string) => arn.split('/').pop()!;

function roleOf({ group: { arn, account, described } }: Subject): string {
  return described.ServiceLinkedRoleARN ?? `arn:${placeOf(arn).partition}:iam::${account}${ROLE_PATH}AWSServiceRoleForAutoScaling`;
}

/** Another alias or version of the function, or the function itself, that the role may invoke. */
async function grantedElsewhere(subject: Subject, fn: FunctionArn, role: string): Promise<string | undefined> {
  const { lambda } = subject;
  const nameIfGranted = async (qualifier: string | undefined) => {
    const statements = qualifier === fn.qualifier ? [] : await invokeStatements(lambda, fn.base, qualifier);
    const isGranted = statements.some(({ allows, principals }) => allows && principals.includes(role));
    return isGranted ? shortName({ ...fn, qualifier }) : undefined;
  };
  const lookIn = async (qualifiers: Array<string | undefined>) =>
    (await pMap(new Set(qualifiers), nameIfGranted, { concurrency: 4 })).find(Boolean);

  try {
    const version = (await subject.configuration())?.Version;
    const nearby = await lookIn([undefined, version === '$LATEST' ? undefined : version]);
    if (nearby) return nearby;
    const { Aliases = [] } = await lambda.send(new ListAliasesCommand({ FunctionName: fn.base }));
    return await lookIn(Aliases.map(({ Name }) => Name));
  } catch (error) {
    // The permission is missing either way, and the fix is the same.
    if (error instanceof AwsFailure) return undefined;
    throw error;
  }
}

function wrongPrincipal(statements: readonly InvokeStatement[], role: string): CodeAndProblem | undefined {
  const principals = statements.filter(({ allows }) => allows).flatMap((statement) => statement.principals);
  const otherRole = principals.find((principal) => principal.includes(ROLE_PATH));
  if (otherRole) return ['wrong-role', `The invoke permission names ${otherRole}, but the group's service-linked role is ${roleName(role)}.`];
  // IAM shows a role's unique id in place of its ARN once the role is gone, even if another has taken its name.
  const deleted = principals.find((principal) => /^AROA\w+$/.test(principal));
  if (deleted) return ['wrong-role', `The invoke permission names a role that was deleted (${deleted}), not the service-linked role ${roleName(role)}.`];
  if (!principals.includes('autoscaling.amazonaws.com')) return undefined;
  return ['wrong-principal', `The invoke permission names autoscaling.amazonaws.com, but the caller is the service-linked role ${roleName(role)}.`];
}

export const checkPermission: Check = async function* (subject) {
  const fn = subject.localFunction!;
  const role = roleOf(subject);
  const statements = await invokeStatements(subject.lambda, fn.base, fn.qualifier);
  const grants = statements.filter((statement) => statement.allows && covers(statement, role));
  const fix = `Allow the role to invoke ${shortName(fn)}.`;
  const command = subject.session.command(
    ...['aws', 'lambda', 'add-permission', '--function-name', fn.name],
    ...(fn.qualifier ? ['--qualifier', fn.qualifier] : []),
    ...['--statement-id', `AutoScaling-${Math.floor(subject.now / 1000)}`],
    ...['--action', 'lambda:InvokeFunction', '--principal', role],
  );

  const denials = statements.filter((statement) => !statement.allows && covers(statement, role));
  if (denials.some(({ conditions }) => conditions.length === 0)) {
    yield blocker('permission-denied', `The policy of ${shortName(fn)} denies ${roleName(role)}. ${EFFECT}`, 'Remove the Deny statement.');
  } else if (grants.length > 0) {
    if (grants.some(({ conditions }) => conditions.length === 0)) return;
    const keys = grants[0].conditions.map(({ key }) => key).join(', ');
    const problem = `The invoke permission depends on ${keys}, which a call from ${roleName(role)} may not meet.`;
    yield warning('permission-conditional', problem, 'Add one with no condition.', command);
  } else if (await subject.configuration().then(Boolean, () => true)) {
    const wrong = wrongPrincipal(statements, role);
    const elsewhere = wrong ? undefined : await grantedElsewhere(subject, fn, role);
    const [code, problem] = wrong ?? (elsewhere
      ? ['permission-wrong-qualifier', `The invoke permission is on ${elsewhere}, but the group lists ${shortName(fn)}, which needs its own.`]
      : ['permission-missing', `${shortName(fn)} has no invoke permission for ${roleName(role)}.`]);
    yield blocker(code, `${problem} ${EFFECT}`, fix, command);
  }
};
