import { parseRequest, type Request } from '../../src/core/request';
import { CliError } from '../errors';
import { describeFile, readTextFile } from '../text-file';

/** The largest request is 4 MB as AWS sends it, and about 15 MB indented by PowerShell and in UTF-16. */
const MAX_MEGABYTES = 64;
const FIX = 'Save the event that Auto Scaling sent to the function, or the output of explain --json';

/** A request as Auto Scaling sends it, and as the decision reads it. */
export interface PolicyRequest {
  readonly event: unknown;
  readonly request: Request;
}

function parseJson(text: string, name: string) {
  if (text.trim() === '') throw new CliError(`${name} is empty`, FIX);
  try {
    return JSON.parse(text);
  } catch (error) {
    const [, problem, position] = /^(.*?)(?:(?: in JSON)? at position (\d+).*)?$/s.exec((error as Error).message)!;
    const line = position ? `, line ${text.slice(0, Number(position)).split(/\r\n?|\n/).length}` : '';
    throw new CliError(`${name}${line}: not valid JSON (${problem.replace(/\s+/g, ' ')})`, 'Correct it, or save the request again');
  }
}

export async function readSavedRequest(file: string): Promise<PolicyRequest> {
  const name = describeFile(file);
  const saved = parseJson(await readTextFile(file, MAX_MEGABYTES), name);
  const event = saved?.request ?? saved;
  for (const list of ['CapacityToTerminate', 'Instances']) {
    if (!Array.isArray(event?.[list])) throw new CliError(`${name} has no list "${list}"`, FIX);
  }
  for (const field of ['AutoScalingGroupName', 'Cause']) {
    if (typeof event[field] !== 'string') throw new CliError(`${name} has no text "${field}"`, FIX);
  }

  // The function leaves out a row that it cannot read, and goes on. In a file that someone may have edited, it is a mistake to point out.
  const request = parseRequest(event);
  const needs = { CapacityToTerminate: 'a Capacity of 0 or more', Instances: 'an InstanceId' };
  for (const [list, what] of Object.entries(needs)) {
    const bad = (event[list] as Array<Record<string, unknown>>).findIndex((row) =>
      parseRequest({ [list]: [row] }).ignored > 0 || !row.AvailabilityZone || !row.InstanceMarketOption);
    if (bad >= 0) throw new CliError(`${name}: entry ${bad + 1} of ${list} cannot be read`, `Give it ${what}, an AvailabilityZone and an InstanceMarketOption`);
  }
  return { event, request };
}
