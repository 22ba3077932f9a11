import { CfnResource, Token, Tokenization } from 'aws-cdk-lib';

const PSEUDO_PARAMETER = /^\$\{Token\[AWS\.\w+\.\d+\]\}$/;
const PARAMETER_STORE_REFERENCE = /\{\{resolve:ssm:[^}]+\}\}/g;

/** The parts of a text that only a deployment knows and that can change from one to the next. */
export function deployTimeParts(text: string): string[] {
  const tokens = Tokenization.reverseString(text).tokens.map((token) => Token.asString(token));
  return [...tokens.filter((token) => !PSEUDO_PARAMETER.test(token)), ...text.match(PARAMETER_STORE_REFERENCE) ?? []];
}

/** Whether a deployment could put anything in this text. The names and ARNs of resources hold no quote or backslash. */
export function isOpenText(text: string): boolean {
  return deployTimeParts(text).some((part) => {
    const { target, displayName = '' } = (Tokenization.reverseString(part).firstToken ?? {}) as { target?: unknown; displayName?: string };
    return !(CfnResource.isCfnResource(target) && /^(Ref|Arn|Name)$/.test(displayName) && !/^Custom::|CustomResource$/.test(target.cfnResourceType));
  });
}
