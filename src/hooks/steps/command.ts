import { Token, Tokenization, type Duration } from 'aws-cdk-lib';
import {
  LONGEST_COMMAND_SECONDS,
  POWERSHELL_DOCUMENT,
  SHELL_DOCUMENT,
  type CommandStepSettings,
} from '../../core/step-settings';
import { checkInteger, checkText, fail } from '../../private/errors';
import type { StepHost } from '../../private/step-host';
import { checkList } from './check-list';
import { allowCommand, allowRunningOnce } from './systems-manager';

/** How to run a script on the instance. */
export interface RunCommandOptions {
  /**
   * How long the script may run before it is stopped and the step fails.
   *
   * @default - the time that the hook has left for this step
   */
  readonly timeout?: Duration;

  /**
   * The folder to run in.
   *
   * @default - the Systems Manager agent's
   */
  readonly workingDirectory?: string;
}

/** How to run a Systems Manager document. */
export interface RunDocumentOptions {
  /**
   * The document's parameters. One of type `String` is a list of one.
   *
   * @default - the document's own defaults
   */
  readonly parameters?: Record<string, string[]>;

  /**
   * A version number, `$LATEST` or `$DEFAULT`.
   *
   * @default - the document's default version
   */
  readonly documentVersion?: string;
}

function bindCommand(
  host: StepHost,
  usedBy: string,
  name: string,
  document: string,
  options: RunDocumentOptions,
): CommandStepSettings {
  const { parameters = {}, documentVersion } = options;
  for (const [key, values] of Object.entries(parameters)) checkList(host.scope, `"${key}" of ${usedBy}`, values);
  allowCommand(host, usedBy, document);
  allowRunningOnce(host);
  return { kind: 'command', name, document, documentVersion, parameters };
}

/** @internal */
export function bindRunCommand(
  host: StepHost,
  commands: string[],
  { timeout, workingDirectory }: RunCommandOptions,
): CommandStepSettings {
  const seconds = timeout?.toSeconds({ integral: false });
  checkInteger(host.scope, 'the timeout of HookStep.runCommand, in seconds,', seconds, 5, LONGEST_COMMAND_SECONDS);
  if (workingDirectory !== undefined) checkText(host.scope, 'workingDirectory', workingDirectory, 4096);
  const parameters = {
    commands,
    ...(seconds !== undefined && { executionTimeout: [Tokenization.stringifyNumber(seconds)] }),
    ...(workingDirectory !== undefined && { workingDirectory: [workingDirectory] }),
  };
  const document = host.group.runsWindows ? POWERSHELL_DOCUMENT : SHELL_DOCUMENT;
  return bindCommand(host, 'HookStep.runCommand', 'runCommand', document, { parameters });
}

/** @internal */
export function bindRunDocument(host: StepHost, document: string, options: RunDocumentOptions): CommandStepSettings {
  const { documentVersion: version } = options;
  if (typeof document !== 'string' || (!Token.isUnresolved(document) && !/^[\w.:/-]{3,128}$/.test(document))) {
    fail(host.scope, `documentName is ${JSON.stringify(document)}, but must be a document's name or ARN: 3 to 128 letters, digits and "_-.:/".`);
  }
  if (version !== undefined && !Token.isUnresolved(version) && !/^(\$LATEST|\$DEFAULT|[1-9]\d*)$/.test(version)) {
    fail(host.scope, `documentVersion is ${JSON.stringify(version)}, but must be a version number, "$LATEST" or "$DEFAULT".`);
  }
  return bindCommand(host, 'HookStep.runDocument', `runDocument ${document}`, document, options);
}
