import { Token } from 'aws-cdk-lib';
import type { IBucket } from 'aws-cdk-lib/aws-s3';
import type { UploadLogsStepSettings } from '../../core/step-settings';
import { resourcesIn } from '../../private/cfn';
import { checkText, fail, warn } from '../../private/errors';
import type { StepHost } from '../../private/step-host';
import { checkList } from './check-list';
import { allowRunningOnce, allowShellScript } from './systems-manager';

/** Which files to keep, and where. */
export interface UploadLogsProps {
  /** The bucket. The instances may write under `prefix`, and read nothing. */
  readonly bucket: IBucket;

  /** Absolute paths of files, and of folders to copy whole. They are taken literally: `*` is no wildcard. */
  readonly paths: string[];

  /**
   * The folder in the bucket.
   *
   * @default - none: keys start with the instance id
   */
  readonly prefix?: string;
}

const USED_BY = 'HookStep.uploadLogs';

function checkPath({ scope }: StepHost, path: string): void {
  if (Token.isUnresolved(path)) return;
  if (!path.startsWith('/') || path.includes('\0')) fail(scope, `a path of ${USED_BY} is ${JSON.stringify(path)}, but must be absolute, such as "/var/log/app".`);
  if (path.includes('*')) warn(scope, 'uploadLogsWildcard', `${USED_BY} takes ${JSON.stringify(path)} literally. To upload several files, name their folder.`);
}

/** @internal */
export function bindUploadLogs(
  host: StepHost,
  { bucket, paths, prefix: given }: UploadLogsProps,
): UploadLogsStepSettings {
  if (typeof bucket?.bucketArn !== 'string') {
    fail(
      host.scope,
      `bucket is ${bucket?.node?.path ?? JSON.stringify(bucket)}, but must be an S3 bucket. Pass the construct, or import it.`,
    );
  }
  if (given) checkText(host.scope, 'prefix', given, 512);
  checkList(host.scope, `"paths" of ${USED_BY}`, paths);
  paths.forEach((path) => checkPath(host, path));
  allowShellScript(host, USED_BY);
  allowRunningOnce(host);

  const folder = given?.replace(/^\/+|\/+$/g, '') ?? '';
  // A deploy-time value may or may not end in a slash, so the handler adds that.
  const prefix = folder === '' || Token.isUnresolved(folder) ? folder : `${folder}/`;
  // IAM has its own way to write the characters that it would take for wildcards and variables.
  const literal = Token.isUnresolved(prefix) ? `${prefix}*` : `${prefix.replace(/[*?$]/g, '${$&}')}i-*`;
  const { instances, group } = host;
  instances.allow(USED_BY, ['s3:PutObject', 's3:AbortMultipartUpload'], { resources: [bucket.arnForObjects(literal)] });
  instances.call('s3');
  if (bucket.encryptionKey) {
    // An upload in parts has to decrypt its data key.
    instances.allow(USED_BY, ['kms:GenerateDataKey', 'kms:Decrypt'], {
      resources: [bucket.encryptionKey.keyArn],
      conditions: { StringLike: { 'kms:ViaService': 's3.*' } },
    });
  }
  // The last drains upload too, so the bucket keeps its policy, and is not emptied, until the group has gone.
  group.order.waitIfPossible(() => resourcesIn(bucket));
  return { kind: 'uploadLogs', bucket: bucket.bucketName, region: bucket.env.region, prefix, paths };
}
