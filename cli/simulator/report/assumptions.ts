/** What the figures rest on, in sentences. Each names the field of the scenario that sets it, if there is one. */
import { AGENT_SECONDS } from '../../../src/core/lease-item';
import { counted } from '../../terminal';
import { stopStepsOf } from '../model/drain-steps';
import type { Contender, Scenario } from '../model/scenario';
import { isFromAgent, signalsOfContender } from '../model/signals';
import { formatLength } from '../time';

const PLACEMENTS = {
  random: 'any instance with a free slot',
  spread: 'the emptiest instance',
  pack: 'the fullest instance with a free slot',
};

function aboutTheGroup({ jobs, scaling, group }: Scenario) {
  const hasSlots = jobs.perInstance > 1 || group.instanceTypes.some(({ weight = 1 }) => weight > 1);
  const perWeight = group.instanceTypes[0].weight ? ' for each unit of its weight' : '';
  return [
    `An instance runs ${counted(jobs.perInstance, 'job')} at a time${perWeight} (jobs.perInstance).`,
    hasSlots && `A job goes to ${PLACEMENTS[jobs.placement]} (jobs.placement).`,
    `A killed job ${jobs.retry ? 'runs again from its start' : 'is not run again'} (jobs.retry).`,
    scaling && `The group aims to fill ${scaling.targetUtilization}% of its slots, and shrinks to the most that it needed `
    + `in ${formatLength(scaling.scaleInAfter)} (scaling).`,
    `An instance takes jobs ${formatLength(group.launchTime)} after its launch (group.launchTime).`,
    `A shutdown or a drain begins ${formatLength(group.terminationDelay)} after the choice (group.terminationDelay).`,
    'No instance, worker or AWS call fails.',
  ];
}

function howTheWorkerStops({ drain }: Contender): string | undefined {
  if (!drain?.steps.some(({ kind }) => kind === 'awaitLeases')) return undefined;
  if (stopStepsOf(drain.steps).length > 0) return 'The stop steps stop the worker, and end no job.';
  if (drain.stopTime === undefined) return 'With no stop command, the worker stops at its first refused job.';
  return `The stop command stops the worker in ${formatLength(drain.stopTime)}, and ends no job.`;
}

function aboutAPolicy(contender: Contender, { group }: Scenario) {
  const signals = signalsOfContender(contender);
  return [
    contender.protectWhileBusy && 'Workers set and clear protection at once, and stop at their first refused job.',
    howTheWorkerStops(contender),
    signals.some(isFromAgent) && `The policy learns of a job up to ${AGENT_SECONDS.hint + 1}s late, from the lease agent.`,
    signals.some(({ kind }) => kind === 'metric')
    && `A datapoint appears ${formatLength(group.metricDelay)} after its period (group.metricDelay).`,
  ].map((sentence) => sentence && `${contender.name}: ${sentence}`);
}

export function assumptionsOf(scenario: Scenario): string[] {
  return [...aboutTheGroup(scenario), ...scenario.contenders.flatMap((contender) => aboutAPolicy(contender, scenario))]
    .filter((sentence) => typeof sentence === 'string');
}
