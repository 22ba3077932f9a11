/** What a test of the rules cannot be given. */
import { Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import type { PolicySettings } from '../core/policy-settings';
import { CAUSES } from '../core/request';
import { describeSignal } from '../core/signal-settings';
import { checkInteger, checkText, fail } from '../private/errors';
import { PurchaseOption, type DecideOptions, type InstanceFacts } from './props';

/** The fields of a signal that its facts depend on. The rest only say where to read it. */
const DECISIVE_FIELDS = ['key', 'values', 'ifMissing'];
const ISO_TIME = /^(\d{4}-\d\d-\d\d)[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)$/i;

/**
 * The decision needs every limit as a plain value.
 *
 * @internal
 */
export function checkKnownAtSynthesis(policy: Construct, settings: PolicySettings): void {
  const refuse = (name: string, value: unknown) => {
    if ([value].flat().some((part) => Token.isUnresolved(part))) {
      fail(policy, `${name} is a deploy-time value, which PolicyTester cannot know. Give the policy a plain value in this test.`);
    }
  };
  refuse('maxTerminating', settings.maxTerminating);
  for (const signal of settings.signals) {
    for (const [field, value] of Object.entries(signal)) {
      if (DECISIVE_FIELDS.includes(field)) refuse(`the ${field} of the signal ${describeSignal(signal)}`, value);
    }
  }
  for (const rule of [...settings.protect, ...settings.avoid ?? []]) {
    const name = 'window' in rule ? `Protection.${rule.test}` : `the rule on ${describeSignal(settings.signals[rule.signal])}`;
    if ('window' in rule) refuse(`the window of ${name}`, Object.values(rule.window).flat());
    else refuse(`the limit of ${name}`, rule.limit);
    refuse(`the maxAge of ${name}`, rule.maxAge?.seconds);
  }
}

function checkInstance(policy: Construct, instance: InstanceFacts, weights: PolicySettings['weights']): void {
  const { instanceId: id, availabilityZone, instanceType = '', purchaseOption, weight } = instance;
  checkText(policy, 'instanceId', id, 64);
  checkText(policy, `the availabilityZone of instance ${id}`, availabilityZone, 255);
  if (purchaseOption !== undefined && !Object.values(PurchaseOption).includes(purchaseOption)) {
    fail(policy, `the purchaseOption of instance ${id} is "${purchaseOption}", but must be PurchaseOption.ON_DEMAND or PurchaseOption.SPOT.`);
  }
  checkInteger(policy, `the weight of instance ${id}`, weight, 1);
  if (weight !== undefined && weights !== 'live') {
    fail(policy, `instance ${id} has a weight, but the group ${weights ? 'weighs instances by their type' : 'has no weights'}. Leave it out.`);
  }
  if (typeof weights === 'object' && !Object.hasOwn(weights, instanceType)) {
    fail(policy, `the group weighs instances by their type, so instance ${id} needs an instanceType among ${Object.keys(weights).join(', ')}.`);
  }
}

/** @internal */
export function checkOptions(policy: Construct, options: DecideOptions, weights: PolicySettings['weights']): void {
  const { instances, terminate, cause, availabilityZone: zone } = options;
  checkInteger(policy, 'terminate', terminate, 1);
  if (cause !== undefined && !CAUSES.includes(cause)) fail(policy, `cause is "${cause}", but must be one of ${CAUSES.join(', ')}.`);
  if (!instances?.length) fail(policy, 'instances is empty. List the instances of the group.');

  const ids = new Set<string>();
  for (const instance of instances) {
    checkInstance(policy, instance, weights);
    if (ids.has(instance.instanceId)) fail(policy, `two instances have the id ${instance.instanceId}. Give each its own.`);
    ids.add(instance.instanceId);
  }
  const zones = new Set(instances.map(({ availabilityZone }) => availabilityZone));
  if (zone !== undefined && !zones.has(zone)) {
    fail(policy, `availabilityZone is "${zone}", where there is no instance. Give one of ${[...zones].join(', ')}.`);
  }
}

/**
 * In milliseconds since the epoch. A time with no offset is refused, since it would depend on the machine.
 *
 * @internal
 */
export function parseTime(policy: Construct, at: string): number {
  const [, date] = ISO_TIME.exec(at) ?? [];
  // Date.parse takes 30 February for a day in March.
  const isRealDay = date && new Date(date).getUTCDate() === Number(date.slice(-2));
  return isRealDay && !Number.isNaN(Date.parse(at))
    ? Date.parse(at)
    : fail(policy, `at is "${at}", but must be an ISO 8601 time with an offset, such as 2030-01-07T09:30:00Z.`);
}
