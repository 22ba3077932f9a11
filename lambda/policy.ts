import { ANSWER_WITHIN_MS, CALLER_TIMEOUT_MS } from '../src/core/names';
import type { PolicySettings } from '../src/core/policy-settings';
import { parseRequest } from '../src/core/request';
import { configFromEnvironment } from './aws/environment';
import { settingsFromEnvironment } from './aws/settings';
import { investigate } from './policy/investigate';
import { logDecision } from './policy/record';
import { Store } from './signals/reader';

/** Kept back from reading for deciding and logging, which take longer on a large fleet. */
const reserveMs = (candidates: number) => 150 + candidates / 200;
/** Even after a start-up that used all of the time: an answer that comes late still warms the function for the retry. */
const MIN_READING_MS = 300;
const FOLLOWS_AT_ONCE_MS = 250;

const warm = new Store();
let loadedAt: number | undefined = performance.now();

/** When Auto Scaling began to wait: a call that follows the start-up at once has waited for it too. */
function callStart(): number {
  const now = performance.now();
  const isCold = loadedAt !== undefined && now - loadedAt < FOLLOWS_AT_ONCE_MS && now < CALLER_TIMEOUT_MS;
  loadedAt = undefined;
  return isCold ? 0 : now;
}

export async function handler(event: unknown): Promise<{ InstanceIDs: string[] }> {
  const start = callStart();
  const elapsedMs = () => performance.now() - start;
  const request = parseRequest(event);
  const budgetMs = Math.max(MIN_READING_MS, ANSWER_WITHIN_MS - reserveMs(request.candidates.length) - elapsedMs());
  const findings = await investigate(settingsFromEnvironment<PolicySettings>(), request, { aws: configFromEnvironment(), warm, budgetMs });
  logDecision(findings, elapsedMs);
  return { InstanceIDs: findings.decision.answer };
}
