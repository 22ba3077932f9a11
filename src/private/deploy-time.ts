import { Token, Tokenization } from 'aws-cdk-lib';
import { referenceIn } from './cdk-internals';

const PSEUDO_PARAMETER = /^\$\{Token\[AWS\.\w+\.\d+\]\}$/;
const PARAMETER_STORE_REFERENCE = /\{\{resolve:ssm:[^}]+\}\}/g;

/** The parts of a text that only a deployment knows and that can change from one to the next. */
function deployTimeParts(text: string): string[] {
  // Every token and every reference has a brace, and looking for those is slow.
  if (!text.includes('{')) return [];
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

/** The texts, numbers and deploy-time lists or objects in plain data. */
function leavesOf(value: unknown): unknown[] {
  const isLeaf = typeof value !== 'object' || value === null || Token.isUnresolved(value);
  return isLeaf ? [value] : Object.values(value).flatMap(leavesOf);
}

export function hasOnlyTextTokens(settings: unknown): boolean {
  return leavesOf(settings).every((leaf) => typeof leaf === 'string' || !Token.isUnresolved(leaf));
}

/** Whether rules or steps hold a deploy-time text or list, other than the name of a table, which is our leases'. */
export function holdsUsersValues(settings: unknown): boolean {
  return leavesOf(settings)
    .some((leaf) => (typeof leaf === 'string' ? !deployTimeParts(leaf).every(isTableName) : Array.isArray(leaf)));
}

const isTableName = (token: string) => referenceIn(token)?.resource.cfnResourceType === 'AWS::DynamoDB::Table';
