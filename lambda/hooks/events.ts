/** What EventBridge sends to a hook. */
import * as z from 'zod/mini';
import { SPOT_WARNING, TRANSITIONS, type DispatchSettings } from '../../src/core/hook-settings';

const instanceId = z.string().check(z.regex(/^i-[\w-]{1,48}$/));
const text = z.string().check(z.minLength(1), z.maxLength(1600));

export function eventSchema({ hookName, transition }: DispatchSettings) {
  return z.discriminatedUnion('source', [
    z.object({ source: z.literal('aws.events'), 'detail-type': z.literal('Scheduled Event') }),
    z.object({
      source: z.literal('aws.ec2'),
      'detail-type': z.literal(SPOT_WARNING),
      time: z.optional(z.string()),
      detail: z.object({ 'instance-id': instanceId }),
    }),
    z.object({
      source: z.literal('aws.autoscaling'),
      'detail-type': z.literal(TRANSITIONS[transition].detailType),
      detail: z.object({
        LifecycleHookName: z.literal(hookName),
        LifecycleTransition: z.literal(TRANSITIONS[transition].name),
        LifecycleActionToken: text,
        AutoScalingGroupName: text,
        EC2InstanceId: instanceId,
        Origin: z.optional(text),
        Destination: z.optional(text),
      }),
    }),
  ]);
}

export type LifecycleEvent = Extract<z.infer<ReturnType<typeof eventSchema>>, { source: 'aws.autoscaling' }>;
