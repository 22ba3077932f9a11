/** The outcome under a handler of the user's own, which has no rules to read: only running it tells. */
import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda';
import { CALLER_TIMEOUT_MS } from '../../src/core/names';
import { totalAsked, type Request } from '../../src/core/request';
import type { FunctionArn } from '../aws/arn';
import type { Session } from '../aws/session';
import { someOf } from '../terminal';
import type { Listed } from './members';
import { undecided, type Outcome } from './outcome';
import type { PolicyRequest } from './saved-request';

const OWN = { rules: ['your own handler'], signals: [], errors: [] };
const EXCERPT = 300;

export function notInvoked(request: Request): Outcome {
  return undecided(request, 'the handler decides', {
    ...OWN,
    result: 'unknown',
    proviso: 'Who may go depends on your own handler.',
    errors: ['The function runs your own handler, so there are no rules to read. Add --invoke to run it on this request.'],
  });
}

function idsIn(payload: string): string[] | undefined {
  try {
    const ids = JSON.parse(payload).InstanceIDs;
    return ids.every((id: unknown) => typeof id === 'string') ? ids : undefined;
  } catch {
    return undefined;
  }
}

export async function byHandler(
  session: Session,
  fn: FunctionArn,
  { event, request }: PolicyRequest,
  listed: readonly Listed[],
): Promise<Outcome> {
  const start = performance.now();
  // One attempt, since the handler may do more than read.
  const reply = await session.client(LambdaClient, 'lambda', 1)
    .send(new InvokeCommand({ FunctionName: fn.base, Qualifier: fn.qualifier, Payload: JSON.stringify(event) }));
  const took = Math.round(performance.now() - start);
  const payload = reply.Payload?.transformToString() ?? '';
  const answer = reply.FunctionError ? undefined : idsIn(payload);
  if (!answer) {
    const problem = reply.FunctionError ? 'your handler failed' : 'your handler did not answer { "InstanceIDs": [...] }';
    return undecided(request, 'the handler gave no answer', {
      ...OWN,
      answer: [],
      result: 'held',
      choice: { ids: [], isTie: false },
      obstacle: `${problem}: ${payload.slice(0, EXCERPT)}`,
      remarks: ['The next policy does not take over.'],
    });
  }

  const named = new Set(answer);
  const offered = new Set(request.candidates.map(({ id }) => id));
  const going = listed.filter(({ id, barred }) => named.has(id) && !barred);
  const goes = new Set(going.map(({ id }) => id));
  const idle = [...named].filter((id) => !goes.has(id));
  const surplus = going.reduce((sum, { weight }) => sum + weight, 0) - totalAsked(request);
  return {
    ...OWN,
    answer,
    result: surplus < 0 ? 'held' : 'goes',
    choice: { ids: [...goes], isTie: surplus > 0 },
    obstacle: surplus < 0 ? `your handler names ${going.length > 0 ? 'too few instances' : 'no instance that can go'}` : undefined,
    verdicts: [
      ...going.map(({ id }) => ({
        id,
        verdict: surplus > 0 ? 'tied' : 'chosen',
        reason: `named by the handler${offered.has(id) ? '' : ', though not offered'}`,
      })),
      ...[...offered].filter((id) => !goes.has(id))
        .map((id) => ({ id, verdict: 'not-named', reason: 'not in the handler\'s answer' })),
    ],
    remarks: [
      ...(surplus > 0 ? ['The handler names more than is asked, and Auto Scaling ignores their order.'] : []),
      ...(idle.length > 0 ? [`Also named, to no effect, being protected, out of service or not in the group: ${someOf(idle)}.`] : []),
      ...(took > CALLER_TIMEOUT_MS ? [`The call took ${took} ms from here, and Auto Scaling hangs up at ${CALLER_TIMEOUT_MS} ms.`] : []),
    ],
  };
}
