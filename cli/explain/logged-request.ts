/** The request behind a decision in the policy function's log. */
import * as z from 'zod/mini';
import { eventOf } from '../../src/core/likely-request';
import { GROUP_DIMENSION, LOG_RECORDS } from '../../src/core/names';
import { ON_DEMAND, parseRequest, type Candidate } from '../../src/core/request';
import { CliError } from '../errors';
import { counted, someOf } from '../terminal';
import type { SavedRequest } from './saved-request';

const DecisionRecord = z.object({
  [GROUP_DIMENSION]: z.string(),
  cause: z.string(),
  request: z.array(z.object({ zone: z.string(), market: z.string(), capacity: z.number() })),
  candidates: z.number(),
  chosen: z.array(z.string()),
  heldBy: z.record(z.string(), z.number()),
  instances: z.array(z.object({ id: z.string(), zone: z.string() })),
  verdicts: z.record(z.string(), z.number()),
  _aws: z.optional(z.object({ Timestamp: z.number() })),
});

type Fields = { record?: unknown; _aws?: { Timestamp?: number } };

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The AWS CLI and the console put a log line after a time and a stream's name, or into a JSON field as text. */
function recordsIn(value: unknown): Fields[] {
  if (typeof value === 'string') {
    if (!value.includes(LOG_RECORDS.decision)) return [];
    const whole = parsed(value);
    if (whole !== undefined) return recordsIn(whole);
    const objectIn = (line: string) => parsed(line.slice(line.indexOf('{'), line.lastIndexOf('}') + 1));
    return value.split(/[\r\n]+/).map(objectIn).flatMap(recordsIn);
  }
  if (typeof value !== 'object' || value === null) return [];
  return (value as Fields).record === LOG_RECORDS.decision ? [value] : Object.values(value).flatMap(recordsIn);
}

export function newestDecisionRecord(text: string): object | undefined {
  return recordsIn(text).sort((a, b) => Number(a._aws?.Timestamp) - Number(b._aws?.Timestamp)).at(-1);
}

function describePastCall({ chosen, heldBy, _aws }: z.infer<typeof DecisionRecord>): string {
  const when = _aws ? `At ${new Date(_aws.Timestamp).toISOString()}` : 'In the logged call';
  const holds = Object.entries(heldBy).map(([reason, count]) => `${reason} (${counted(count, 'instance')})`).join('; ');
  return `${when} the function chose ${someOf(chosen, 10) || 'nobody'}.${holds && ` Held then: ${holds}.`}`;
}

export function fromDecisionRecord(fields: object, name: string): SavedRequest {
  const { data: record, error } = DecisionRecord.safeParse(fields);
  if (!record) throw new CliError(`${name}: the logged decision has no valid "${error.issues[0].path.join('.')}"`, 'Save the whole log line');

  const { [GROUP_DIMENSION]: groupName, cause, request: asked, instances } = record;
  // A record lists only the first few of each verdict, and the candidates before any other member.
  const isWhole = instances.length === Object.values(record.verdicts).reduce((sum, count) => sum + count, 0);
  const named = isWhole ? instances.slice(0, record.candidates) : [];
  const inferred = `The log line names only some of its ${counted(record.candidates, 'candidate')}, so today's members of their zones stand in.`;
  return {
    groupName,
    cause,
    named,
    remarks: [describePastCall(record), ...(isWhole ? [] : [inferred])],
    requestAmong: (members, groupArn) => {
      const byId = new Map<string, Candidate>(members.map((member) => [member.id, member]));
      const marketIn = (zone: string) => (asked.find((ask) => ask.zone === zone) ?? asked[0])?.market ?? ON_DEMAND;
      const zones = new Set([...asked, ...instances].map(({ zone }) => zone));
      const markets = new Set(asked.map(({ market }) => market));
      const candidates = isWhole
        ? named.map(({ id, zone }) => byId.get(id) ?? { id, zone, type: '', market: marketIn(zone) })
        : members.filter(({ barred, zone, market }) => !barred && zones.has(zone) && markets.has(market));
      const event = eventOf({ groupName, cause, asked, candidates, hasMore: false, ignored: 0 }, groupArn);
      return { event, request: parseRequest(event) };
    },
  };
}
