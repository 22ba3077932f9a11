/** Whether the policy function exists and can run. */
import { GetFunctionConcurrencyCommand } from '@aws-sdk/client-lambda';
import { shortName } from '../aws/arn';
import { blocker, warning, type Check } from './finding';

export const checkFunction: Check = async function* (subject) {
  const { session, lambda } = subject;
  const fn = subject.localFunction!;
  const configuration = await subject.configuration();
  if (!configuration) {
    yield blocker(
      'function-missing',
      `${shortName(fn)} does not exist, so nothing is terminated: the next policy does not take over.`,
      'Deploy it again. To scale in meanwhile, with no regard to work:',
      subject.groupCommand('update-auto-scaling-group', '--termination-policies', 'Default'),
    );
    return;
  }

  const { State, StateReason = 'no reason given', Version } = configuration;
  if (State && State !== 'Active') {
    // Lambda idles a function that has not been called for weeks, and the next call wakes it.
    const found = State === 'Inactive' || State === 'Pending' ? warning : blocker;
    yield found('function-not-active', `${shortName(fn)} is ${State} (${StateReason}), and calls fail until it is Active.`, 'Deploy it again if that lasts.');
  }
  if (Version === '$LATEST' && fn.qualifier && fn.qualifier !== '$LATEST') {
    yield warning('alias-to-latest', `The alias ${fn.qualifier} points to $LATEST, so every upload goes live at once.`, 'Point it to a published version.');
  }

  const concurrency = await lambda.send(new GetFunctionConcurrencyCommand({ FunctionName: fn.base }));
  const reserved = concurrency.ReservedConcurrentExecutions;
  if (reserved !== undefined && reserved < 2) {
    const effect = reserved === 0 ? 'every call is throttled' : 'the retry of a slow call is throttled';
    const command = session.command('aws', 'lambda', 'delete-function-concurrency', '--function-name', fn.name);
    yield (reserved === 0 ? blocker : warning)('concurrency', `The function's reserved concurrency is ${reserved}, so ${effect}.`, 'Raise or remove it.', command);
  }

  if ((await subject.settings())?.dryRun) {
    yield warning('dry-run', 'The policy is a dry run: it logs its decision and protects nobody.', 'Remove dryRun to enforce the rules.');
  }
};
