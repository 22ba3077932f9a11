/** What changes the group from outside: its scaling policy, and the scenario's events. */
import type { EventEntry } from '../scenario/schema';
import type { Clock } from './clock';
import type { Fleet } from './fleet';
import type { Group } from './group';
import type { Scenario } from './scenario';
import type { Workload } from './workload';

/** Tracks a target share of busy job slots. It scales out at once, and in only to the most that was needed lately. */
export function trackTarget(clock: Clock, { scaling, jobs }: Scenario, group: Group, workload: Workload): void {
  if (!scaling) return;
  // Each entry is newer and lower than the one before, so the first is the peak.
  const peaks = [{ time: clock.now, needed: group.desired }];
  clock.every(scaling.every, () => {
    const demand = workload.running + workload.waiting;
    const needed = Math.ceil(demand * 100 / (jobs.perInstance * scaling.targetUtilization));
    while (peaks.length > 0 && peaks[peaks.length - 1].needed <= needed) peaks.pop();
    peaks.push({ time: clock.now, needed });
    while (peaks[0].time < clock.now - scaling.scaleInAfter) peaks.shift();
    group.resize({ desiredCapacity: Math.max(needed, Math.min(group.desired, peaks[0].needed)) });
  });
}

export function applyEvent(event: EventEntry, fleet: Fleet, group: Group): void {
  const settings = fleet.launchSettings;
  if (event.launchFrom) {
    const revision = settings.source.revision + 1;
    const templates = { newVersion: settings.source.template, newTemplate: revision, newConfiguration: undefined };
    settings.source = { template: templates[event.launchFrom], revision };
  }
  for (const order of ['onDemandOrder', 'spotOrder'] as const) {
    settings[order] = [...new Set([...event[order] ?? [], ...settings[order]])];
  }
  if (event.closeZone) fleet.closedZones.add(event.closeZone);
  if (event.openZone) fleet.closedZones.delete(event.openZone);
  if (event.instanceRefresh) group.startRefresh(event.instanceRefresh.minHealthyPercentage);
  fleet.version++;
  group.resize(event);
}
