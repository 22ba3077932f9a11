/** How Auto Scaling chooses: purchase option, then zone, then policy, one instance at a time. */
import { Heap } from 'heap-js';
import type { Ask } from '../../../src/core/request';
import type { Balance, Place } from './balance';
import { weightOf, type Instance } from './instance';

function poolsOf<Item extends Place>(instances: readonly Item[]) {
  const pools: Array<Place & { instances: Item[] }> = [];
  for (const instance of instances) {
    const { zone, market } = instance;
    const pool = pools.find((known) => known.zone === zone && known.market === market);
    if (pool) pool.instances.push(instance);
    else pools.push({ zone, market, instances: [instance] });
  }
  return pools;
}

/** The instances that go, out of `candidates`. Their weights never add up to more than `capacity`. */
export function pick(candidates: readonly Instance[], capacity: number, current: Balance, order: (a: Instance, b: Instance) => number): Instance[] {
  const balance = current.copy();
  const pools = poolsOf(candidates).map(({ zone, market, instances }) => ({ zone, market, queue: Heap.heapify(instances, order) }));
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

/** What a policy function is asked for, and offered. `turn` settles which of several equally full zones is asked first. */
export function offer<Item extends Place & { weight: number }>(
  candidates: readonly Item[],
  capacity: number,
  current: Balance,
  turn: number,
): { asked: Ask[]; offered: Item[] } {
  const balance = current.copy();
  const pools = poolsOf(candidates).map((pool) => ({ ...pool, has: weightOf(pool.instances), asked: 0, offered: false }));
  for (let unit = 0; unit < capacity; unit++) {
    const open = balance.toCut(pools.filter(({ has, asked }) => asked < has));
    if (open.length === 0) break;
    for (const pool of open) pool.offered = true;
    const pool = open[turn % open.length];
    pool.asked++;
    balance.add(pool, -1);
  }
  return {
    asked: pools.filter(({ asked }) => asked > 0).map(({ zone, market, asked }) => ({ zone, market, capacity: asked })),
    offered: ([] as Item[]).concat(...pools.filter(({ offered }) => offered).map(({ instances }) => instances)),
  };
}
