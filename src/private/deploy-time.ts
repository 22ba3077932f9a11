import { Token, Tokenization } from 'aws-cdk-lib';
import { referenceIn } from './cdk-internals';

const PSEUDO_PARAMETER = /^\$\{Token\[AWS\.\w+\.\d+\]\}$/;
const PARAMETER_STORE_REFERENCE = /\{\{resolve:ssm:[^}]+\}\}/g;

/** The parts of a text that only a deployment knows and that can change from one to the next. */
function deployTimeParts(text: string): string[] {
  const tokens = Tokenization.reverseString(text).tokens.map((token) => Token.asString(token));
  return [...tokens.filter((token) => !PSEUDO_PARAMETER.test(token)), ...text.match(PARAMETER_STORE_REFERENCE) ?? []];
}

/** Whether a deployment could put anything in this text. The names and ARNs of resources hold no quote or backslash. */
export function isOpenText(text: string): boolean {
  return deployTimeParts(text).some((part) => {
    const reference = referenceIn(part);
    if (!reference || !/^(Ref|Arn|Name)$/.test(reference.attribute)) return true;
    return /^Custom::|CustomResource$/.test(reference.resource.cfnResourceType);
  });
}

/** Whether rules or steps hold a deploy-time value other than a table's name, which is that of our own leases. */
export function holdsUsersValues(settings: unknown): boolean {
  let found = false;
  JSON.stringify(settings, (_key, value) => {
    if (Array.isArray(value) && Token.isUnresolved(value)) found = true;
    if (typeof value === 'string') found ||= !deployTimeParts(value).every(isTableName);
    // A lazy object is one of ours, and would not go into JSON.
    return Tokenization.isResolvable(value) ? undefined : value;
  });
  return found;
}

const isTableName = (token: string) => referenceIn(token)?.resource.cfnResourceType === 'AWS::DynamoDB::Table';
