import { posix } from 'node:path';
import { SHELL_DOCUMENT, type UploadLogsStepSettings } from '../../src/core/step-settings';
import { runOnce, type CommandState } from './run-once';
import { script, word } from './shell';
import type { Step } from './step';

export { cancel } from './run-once';

/** A path that fails costs no other. The CLI's status 2 says only that it passed over sockets or broken links. */
function commands(region: string, folder: string, paths: readonly string[]): string[] {
  return script('aws', [
    `region=${word(region)}`,
    `folder=${word(folder)}`,
    'status=0',
    'upload() {',
    '  if [ -d "$1" ]; then',
    '    aws s3 cp "$1" "$folder${1%/}/" --recursive --only-show-errors --region "$region" || [ $? = 2 ] || status=1',
    '  elif [ -f "$1" ]; then',
    '    aws s3 cp "$1" "$folder$1" --only-show-errors --region "$region" || status=1',
    '  else',
    '    printf \'No such file or folder: %s\\n\' "$1" >&2',
    '    status=1',
    '  fi',
    '}',
    ...paths.map((path) => `upload ${word(posix.resolve('/', path))}`),
    'exit "$status"',
  ]);
}

export const step: Step<UploadLogsStepSettings, CommandState> = async (settings, state, context) => {
  const { bucket, region, prefix, paths } = settings;
  // An instance that drains into a warm pool comes here again, and must not overwrite what it left before.
  const time = new Date(context.startedAt).toISOString().replace(/[-:]|\.\d+/g, '');
  const folder = `s3://${bucket}/${prefix.replace(/[^/]$/, '$&/')}${context.action.instanceId}/${time}`;
  const parameters = { commands: commands(region, folder, paths) };
  const outcome = await runOnce({ document: SHELL_DOCUMENT, parameters }, state, context);
  return outcome.status === 'done' ? { status: 'done', detail: `${folder}/` } : outcome;
};
