import { Balance, type PurchaseRatio } from '../core/balance';
import { decide } from '../core/decide';
import { likelyRequest } from '../core/likely-request';
import { isAvailable } from '../core/members';
import type { PolicySettings } from '../core/policy-settings';
import { ON_DEMAND, SPOT } from '../core/request';
import type { CustomTerminationPolicy } from '../policy/custom-termination-policy';
import { weightsIn } from '../policy/weights';
import { render, type Rendered } from '../private/cfn';
import { fail } from '../private/errors';
import type { Group } from '../private/group';
import { checkKnownAtSynthesis, checkOptions, parseTime } from './checks';
import { FactMaker } from './facts';
import { PurchaseOption, type DecideOptions, type InstanceFacts, type PolicyDecision } from './props';

/**
 * Runs a policy's rules in a unit test, on instances that you describe.
 *
 * It decides with the code that the deployed function runs. It calls no AWS service, and does not change the template.
 */
export class PolicyTester {
  /**
   * A tester for the rules of a policy.
   *
   * @param policy a policy that has no `handler` of your own, in a stack that is otherwise complete
   */
  public static of(policy: CustomTerminationPolicy): PolicyTester {
    if (!policy?.policyArn) throw new Error(`PolicyTester.of was given ${policy}, but needs a CustomTerminationPolicy.`);
    const { group, settings } = policy._rules
      ?? fail(policy, 'it runs your own handler, so it has no rules for PolicyTester to run. Test the handler itself.');
    checkKnownAtSynthesis(policy, settings);
    return new PolicyTester(policy, group, settings);
  }

  private readonly settings: PolicySettings;
  private readonly ratio: PurchaseRatio;
  private readonly factMaker: FactMaker;

  private constructor(private readonly policy: CustomTerminationPolicy, group: Group, rules: PolicySettings) {
    const declared = group.resource && render(group.resource);
    this.settings = { ...rules, weights: declared ? weightsIn(declared) : 'live' };
    this.ratio = ratioIn(declared);
    this.factMaker = new FactMaker(policy, group, rules.signals);
  }

  /** Makes the request that Auto Scaling would make of these instances, and returns the policy's answer. */
  public decide(options: DecideOptions): PolicyDecision {
    const { policy, settings } = this;
    checkOptions(policy, options, settings.weights);
    const { instances, terminate = 1, cause = 'SCALE_IN', availabilityZone, at } = options;
    const now = at === undefined ? Date.now() : parseTime(policy, at);

    const members = instances.map((instance) => memberOf(instance, settings.weights));
    const request = likelyRequest({
      groupName: 'tested',
      cause,
      capacity: terminate,
      available: members.filter((member) => isAvailable(member) && member.zone === (availabilityZone ?? member.zone)),
      balance: Balance.of(this.ratio, members.filter(({ state }) => state === 'InService')),
    });
    const facts = this.factMaker.factsOf(instances, now);
    const spot = new Map(members.map(({ id, market }) => [id, Number(market === SPOT)]));
    // A running group that has no weights lists none, and the decision then leaves ties to the fallback policies.
    const listed = members.map((member, n) => ({ ...member, weight: instances[n].weight }));
    const decision = decide({ settings, request, facts, now, members: listed, spot });

    const judged = new Map(decision.verdicts().map((verdict) => [verdict.id, verdict]));
    return {
      chosen: decision.chosen,
      verdicts: instances.map((instance) => {
        const { verdict = 'not-offered', reason = whyNotOffered(instance) } = judged.get(instance.instanceId) ?? {};
        return { instanceId: instance.instanceId, verdict, reason };
      }),
    };
  }
}

/** A part that only a deployment knows counts as absent. */
function ratioIn(group: Rendered): PurchaseRatio {
  const distribution = group?.Properties.MixedInstancesPolicy?.InstancesDistribution;
  const numberIn = (value: unknown) => (Number.isNaN(Number(value)) ? undefined : Number(value));
  return {
    onDemandBaseCapacity: numberIn(distribution?.OnDemandBaseCapacity),
    onDemandPercentageAboveBaseCapacity: numberIn(distribution?.OnDemandPercentageAboveBaseCapacity),
  };
}

function memberOf(instance: InstanceFacts, weights: PolicySettings['weights']) {
  const { instanceId: id, availabilityZone: zone, instanceType: type = '', protectedFromScaleIn = false } = instance;
  return {
    id,
    zone,
    type,
    market: instance.purchaseOption === PurchaseOption.SPOT ? SPOT : ON_DEMAND,
    weight: typeof weights === 'object' ? weights[type] : instance.weight ?? 1,
    state: instance.draining ? 'Terminating:Wait' : 'InService',
    healthy: true,
    protectedFromScaleIn,
  };
}

function whyNotOffered({ draining, protectedFromScaleIn }: InstanceFacts): string {
  if (draining) return 'Terminating:Wait';
  return protectedFromScaleIn ? 'protected from scale-in' : 'Auto Scaling asks for others first';
}
