/** The group's list of termination policies. */
import { parseFunctionArn } from '../aws/arn';
import { blocker, fault, note, warning, type Check } from './finding';

export const checkPolicyList: Check = function* (subject) {
  const { policies, policyFunction, region, account } = subject.group;
  const functions = policies.filter(parseFunctionArn);
  const predefined = policies.filter((policy) => !parseFunctionArn(policy) && policy !== 'Default');
  const right = [...functions.slice(0, 1), ...predefined, ...(policies.includes('Default') ? ['Default'] : [])];
  const reorder = subject.groupCommand('update-auto-scaling-group', '--termination-policies', ...right);

  if (functions.length > 1) yield fault('several-functions', `The group lists ${functions.length} functions, and Auto Scaling takes one.`, 'Keep one.', reorder);
  if (policyFunction && policies[0] !== policyFunction.arn) {
    yield fault('function-not-first', `${policies[0]} comes before the function, which has to be first.`, 'Put the function first.', reorder);
  }
  if (policies.slice(0, -1).includes('Default')) {
    yield fault('default-not-last', 'Default is not the last policy, and it leaves no tie for those after it.', 'Put Default last.', reorder);
  }

  if (!policyFunction) {
    yield note('no-function', 'No function is listed, so Auto Scaling chooses instances with no regard to their work.');
    return;
  }
  const useAlias = 'Publish a version, point an alias to it and list the alias.';
  if (policyFunction.qualifier === '$LATEST') yield fault('latest', 'The function is listed as $LATEST, which Auto Scaling does not accept.', useAlias);
  if (policyFunction.qualifier === undefined) {
    yield warning('unqualified', 'The function is listed with no alias or version, so it runs $LATEST and every upload goes live at once.', useAlias);
  }
  if (!subject.localFunction) {
    const problem = `The function is in ${policyFunction.account}, ${policyFunction.region}, and the group in ${account}, ${region}.`;
    yield blocker('function-elsewhere', problem, 'Deploy the function in the account and region of the group.');
  }
};
