/**
 * The resources and condition keys that AWS derives from a request and MiniStack does not. They are our reading of AWS.
 */
import type { Account } from '../../stand-in/account';
import { ACCOUNT, REGION } from '../../support/loopback';

export const SERVICE_LINKED_ROLE
  = `arn:aws:iam::${ACCOUNT}:role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling`;

export interface Request {
  /** The ARN of a role's session. */
  caller: string;
  action: string;
  /** As MiniStack derives it. */
  resource: string;
  body: string;
}

/** IAM has to allow the request's action on each of these. */
interface Check {
  resource: string;
  keys: Record<string, unknown>;
}

/** An instance's session is named after it. */
export const sessionOf = (caller: string) => caller.split('/').at(-1)!;

const instanceArn = (id: string) => `arn:aws:ec2:${REGION}:${ACCOUNT}:instance/${id}`;

function tagKeys(prefix: string, tags: Record<string, string> = {}) {
  const keys = (start: string) => Object.entries(tags).map(([name, value]) => [`${start}/${name}`, value]);
  return Object.fromEntries([...keys(prefix), ...keys('aws:ResourceTag')]);
}

export function checksFor({ caller, action, resource, body }: Request, account: Account): Check[] {
  const input = body.startsWith('{') ? JSON.parse(body) : Object.fromEntries(new URLSearchParams(body));
  const [service, operation] = action.split(':');

  // Auto Scaling's describe calls take no resource, so only a grant on * allows them.
  if (service === 'autoscaling' && operation.startsWith('Describe')) return [{ resource: '*', keys: {} }];
  if (service === 'autoscaling') {
    return [
      { resource, keys: tagKeys('autoscaling:ResourceTag', account.groups.get(input.AutoScalingGroupName)?.tags) },
    ];
  }
  if (action === 'ssm:SendCommand') {
    const owner = input.DocumentName.startsWith('AWS-') ? '' : ACCOUNT;
    const instances = input.InstanceIds.map((id: string) => (
      { resource: instanceArn(id), keys: tagKeys('ssm:resourceTag', account.tagsOf(account.instances.get(id)!)) }
    ));
    return [{ resource: `arn:aws:ssm:${REGION}:${owner}:document/${input.DocumentName}`, keys: {} }, ...instances];
  }
  if (action === 'iam:CreateServiceLinkedRole') {
    return [{ resource: SERVICE_LINKED_ROLE, keys: { 'iam:AWSServiceName': input.AWSServiceName } }];
  }
  if (service === 'ecs' && input.cluster && operation !== 'ListContainerInstances') {
    return [{ resource: operation === 'ListServices' ? '*' : resource, keys: { 'ecs:cluster': input.cluster } }];
  }
  if (service === 'dynamodb' && input.Key) {
    // MiniStack fills in no policy variable, so the caller's own ARN goes in as the variable that stands for it.
    const key = input.Key.instance.S;
    const isOwn = key === instanceArn(sessionOf(caller));
    return [{ resource, keys: { 'dynamodb:LeadingKeys': [isOwn ? '${ec2:SourceInstanceARN}' : key] } }];
  }
  return [{ resource, keys: {} }];
}
