import type { Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';

export function withoutBundleHashes(stack: Stack) {
  const template = structuredClone(Template.fromStack(stack).toJSON());
  for (const { Type, Properties } of Object.values<any>(template.Resources)) {
    if (Type === 'AWS::Lambda::Function' && Properties.Code.S3Key) Properties.Code.S3Key = 'MASKED';
    if (Type === 'AWS::Lambda::Version') Properties.Description = 'MASKED';
  }
  return template;
}
