/** How Auto Scaling chooses: purchase option, then zone, then policy, one instance at a time. */
import { Heap } from 'heap-js';
import { poolsOf, type Balance } from '../../../src/core/balance';
import type { Instance } from './instance';

/** The instances that go, out of `candidates`. Their weights never add up to more than `capacity`. */
export function pick(
  candidates: readonly Instance[],
  capacity: number,
  current: Balance,
  order: (a: Instance, b: Instance) => number,
): Instance[] {
  const balance = current.copy();
  const pools = poolsOf(candidates).map(({ zone, market, instances }) => ({
    zone,
    market,
    queue: Heap.heapify(instances, order),
  }));
  const picked: Instance[] = [];
  for (let room = capacity; room > 0;) {
    for (const { queue } of pools) while ((queue.peek()?.weight ?? 0) > room) queue.pop();
    const open = balance.toCut(pools.filter(({ queue }) => queue.length > 0));
    if (open.length === 0) break;
    const instance = open.reduce((a, b) => (order(a.queue.peek()!, b.queue.peek()!) <= 0 ? a : b)).queue.pop()!;
    picked.push(instance);
    balance.add(instance, -instance.weight);
    room -= instance.weight;
  }
  return picked;
}
