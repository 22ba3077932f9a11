import { ANSWER_WITHIN_MS } from '../../src/core/names';
import type { PolicySettings } from '../../src/core/policy-settings';
import { parseRequest } from '../../src/core/request';
import { investigate, type InvestigateOptions } from './investigate';
import { decisionRecord } from './record';
import type { Clock } from './time-box';

export interface AnswerOptions extends Omit<InvestigateOptions, 'budgetMs'> {
  readonly clock: Clock;
  /** When Auto Scaling began to wait, on that clock. */
  readonly startedAt: number;
}

/** Kept back from reading for deciding and logging, which take longer on a large fleet. */
const reserveMs = (candidates: number) => 150 + candidates / 200;
/** Even if start-up used all of the time: an answer that comes too late still warms the function for the retry. */
const MIN_READING_MS = 300;

/** One call of the policy: the ids to return, and the record to log. */
export async function answer(settings: PolicySettings, event: unknown, options: AnswerOptions) {
  const elapsedMs = () => options.clock.now() - options.startedAt;
  const request = parseRequest(event);
  const budgetMs = Math.max(MIN_READING_MS, ANSWER_WITHIN_MS - reserveMs(request.candidates.length) - elapsedMs());
  const findings = await investigate(settings, request, { ...options, budgetMs });
  return { ids: findings.decision.answer, record: decisionRecord(findings, elapsedMs) };
}
