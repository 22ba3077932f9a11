import * as fs from 'node:fs';
import * as path from 'node:path';
import { GROUP } from '../stand-in/account';
import { StandIn, type Api } from '../stand-in/server';
import { CLI_APIS } from './accounts';
import { runCli } from './run-cli';

export const MANUAL = fs.readFileSync(path.join(__dirname, '../../docs/cli.md'), 'utf8');
const DOCUMENTED: string[] = JSON.parse(/```json\n([^`]*"Statement"[^`]*)```/.exec(MANUAL)![1])
  .Statement.flatMap(({ Action }: any) => Action);

/**
 * A stand-in for the tests of one file, emptied before each, and the CLI pointed at it.
 * Every run is held to the read-only IAM policy in the docs.
 */
export function useAccount(run = runCli, ...more: Api[]) {
  let standIn: StandIn;
  beforeAll(async () => void (standIn = await StandIn.start(...CLI_APIS, ...more)));
  beforeEach(() => standIn.reset());
  afterAll(() => standIn.stop());

  const cli = async (...args: string[]) => {
    const outcome = await run(args, { env: standIn.env });
    const allowed = args.includes('--invoke') ? [...DOCUMENTED, 'lambda:InvokeFunction'] : DOCUMENTED;
    expect(standIn.actions.filter((action) => !allowed.includes(action))).toEqual([]);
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
    return findings
      .filter(({ severity }: any) => severity !== 'note')
      .map(({ severity, code }: any) => `${severity} ${code}`);
  };
  return { aws: () => standIn, cli, json, diagnose };
}
