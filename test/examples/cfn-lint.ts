import { ROOT, run } from '../packaging/shell';

/** Rejects on any finding but W3005: the CDK writes `DependsOn` for resources that it also refers to. */
export const cfnLint = (templates: string[], alsoIgnored: string[] = []) =>
  run(ROOT, ['cfn-lint', '--ignore-checks', 'W3005', ...alsoIgnored, '--template', ...templates]);
