import type { WaitStepSettings } from '../../src/core/step-settings';
import type { Step } from './step';

export const step: Step<WaitStepSettings> = async ({ seconds }, _state, { action, now, startedAt, deadline }) => {
  const endsAt = startedAt + seconds * 1000;
  if (now >= endsAt) return { status: 'done' };
  // The instance goes whatever we do, so this is no failure, and later steps need what time is left.
  if (action.spotWarning && now >= deadline) return { status: 'done', detail: 'cut short by a Spot warning' };
  const detail = `until ${new Date(endsAt).toISOString()}`;
  return { status: 'waiting', detail, retryAfter: Math.ceil((endsAt - now) / 1000), callBy: endsAt };
};
