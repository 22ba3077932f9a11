/** The file of `--request`: an event of Auto Scaling's, the output of `explain --json`, or the function's log. */
import { parseRequest, type Candidate, type Request } from '../../src/core/request';
import { CliError } from '../errors';
import { describeFile, readTextFile } from '../text-file';
import { fromDecisionRecord, newestDecisionRecord } from './logged-request';
import type { Listed } from './members';

/** The largest request is 4 MB as AWS sends it, and about 15 MB indented by PowerShell and in UTF-16. */
const MAX_MEGABYTES = 64;
const FIX = 'Save the event that Auto Scaling sent to the function, a decision from its log, or the output of explain --json';

/** A request as Auto Scaling sends it, and as the decision reads it. */
export interface PolicyRequest {
  readonly event: unknown;
  readonly request: Request;
}

export interface SavedRequest {
  readonly groupName: string;
  readonly cause: string;
  /** The instances that the file names, which may have left the group since. */
  readonly named: ReadonlyArray<Pick<Candidate, 'id' | 'zone'>>;
  /** What else the file tells. */
  readonly remarks: readonly string[];
  /** A log line leaves some of the request out, and today's members fill that in. */
  requestAmong(members: readonly Listed[], groupArn: string): PolicyRequest;
}

function parseJson(text: string, name: string) {
  if (text.trim() === '') throw new CliError(`${name} is empty`, FIX);
  if (!/^\s*[{[]/.test(text)) throw new CliError(`${name} is not JSON, and holds no decision of the function`, FIX);
  try {
    return JSON.parse(text);
  } catch (error) {
    const [, problem, position] = /^(.*?)(?:(?: in JSON)? at position (\d+).*)?$/s.exec((error as Error).message)!;
    const line = position ? `, line ${text.slice(0, Number(position)).split(/\r\n?|\n/).length}` : '';
    throw new CliError(`${name}${line}: not valid JSON (${problem.replace(/\s+/g, ' ')})`, 'Correct it, or save the request again');
  }
}

function fromEvent(event: Record<string, unknown> | undefined, name: string): SavedRequest {
  for (const list of ['CapacityToTerminate', 'Instances']) {
    if (!Array.isArray(event?.[list])) throw new CliError(`${name} has no list "${list}"`, FIX);
  }
  for (const field of ['AutoScalingGroupName', 'Cause']) {
    if (typeof event![field] !== 'string') throw new CliError(`${name} has no text "${field}"`, FIX);
  }

  // The function leaves out a row that it cannot read. In a file that someone may have edited, such a row is a mistake.
  const needs = { CapacityToTerminate: 'a Capacity of 0 or more', Instances: 'an InstanceId' };
  for (const [list, what] of Object.entries(needs)) {
    const bad = (event![list] as Array<Record<string, unknown>>).findIndex((row) =>
      parseRequest({ [list]: [row] }).ignored > 0 || !row.AvailabilityZone || !row.InstanceMarketOption);
    if (bad >= 0) throw new CliError(`${name}: entry ${bad + 1} of ${list} cannot be read`, `Give it ${what}, an AvailabilityZone and an InstanceMarketOption`);
  }
  const request = parseRequest(event);
  const { groupName, cause, candidates } = request;
  return { groupName, cause, named: candidates, remarks: [], requestAmong: () => ({ event, request }) };
}

export async function readSavedRequest(file: string): Promise<SavedRequest> {
  const name = describeFile(file);
  const text = await readTextFile(file, MAX_MEGABYTES);
  const record = newestDecisionRecord(text);
  if (record) return fromDecisionRecord(record, name);
  const saved = parseJson(text, name);
  return fromEvent(saved?.request ?? saved, name);
}
