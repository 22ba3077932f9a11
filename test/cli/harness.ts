import * as fs from 'node:fs';
import * as path from 'node:path';
import { useStandIn } from '../policy/harness';
import { GROUP } from '../stand-in/account';
import type { Api } from '../stand-in/server';
import { CLI_APIS } from './accounts';
import { runCli } from './run-cli';

const DOCUMENTED: string[] = JSON.parse(/```json\n(.*?"Statement".*?)```/s.exec(fs.readFileSync(path.join(__dirname, '../../docs/cli.md'), 'utf8'))![1])
  .Statement.flatMap(({ Action }: any) => Action);

/** A stand-in for the tests of one file, and the bundled CLI pointed at it. Every run is held to the read-only IAM policy in the docs. */
export function useAccount(...more: Api[]) {
  const aws = useStandIn(...CLI_APIS, ...more);
  const cli = async (...args: string[]) => {
    const outcome = await runCli(args, { env: aws().env });
    expect(aws().actions.filter((action) => !DOCUMENTED.includes(action) && !(args.includes('--invoke') && action === 'lambda:InvokeFunction'))).toEqual([]);
    return outcome;
  };
  const json = async (...args: string[]) => {
    const { status, stdout, stderr } = await cli(...args, '--json');
    expect(stderr).toBe('');
    return { status, ...JSON.parse(stdout) };
  };
  /** The faults and warnings of a doctor's run in which every check finished. */
  const diagnose = async (): Promise<string[]> => {
    const { status, findings, checks } = await json('doctor', GROUP);
    expect(checks.filter(({ finished }: any) => !finished)).toEqual([]);
    expect(status).toBe(Number(findings.some(({ severity }: any) => severity === 'fault')));
    return findings.filter(({ severity }: any) => severity !== 'note').map(({ severity, code }: any) => `${severity} ${code}`);
  };
  return { aws, cli, json, diagnose };
}
