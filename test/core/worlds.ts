import * as fc from 'fast-check';
import { decide } from '../../src/core/decide';
import { parseRequest } from '../../src/core/request';

const SIGNALS = [{ kind: 'leases' }, { kind: 'age' }, { kind: 'hold', key: 'leader' }];
const MEMBER = { zone: 'a', type: 's', state: 'InService', healthy: true, protectedFromScaleIn: false };
export const AVOID_LEADER = [{ test: 'above', signal: 2, limit: 0 }];

/**
 * An instance has the fields of a member, `market`, `offered`, and three facts: `busy` protects, `rank` ranks, and
 * `leader` is for `avoid`. A fact that is given as undefined was not examined.
 */
export function situation(world: any): any {
  const { instances, asked, cause = 'SCALE_IN', ranked = true, readGroup = true, causes, ...settings } = world;
  const all = instances.map((given) => ({
    market: 'on-demand',
    busy: 0,
    leader: 0,
    offered: true,
    ...MEMBER,
    ...given,
  }));
  const facts = (of) => new Map(all.filter((i) => of(i) !== undefined).map((i) => [i.id, of(i)]));
  const place = (zone, market = 'OnDemand') => ({ AvailabilityZone: zone, InstanceMarketOption: market });
  return {
    settings: {
      signals: SIGNALS,
      protect: [{ test: 'above', signal: 0, limit: 0, causes }],
      prefer: ranked ? [{ order: 'lowest', signal: 1 }] : [],
      ...settings,
    },
    request: parseRequest({
      Cause: cause,
      CapacityToTerminate: asked.map(([zone, Capacity, market]) => ({ ...place(zone, market), Capacity })),
      Instances: all.filter(({ offered }) => offered)
        .map(({ id, zone, market, type }) => ({ InstanceId: id, InstanceType: type, ...place(zone, market) })),
    }),
    facts: [facts(({ busy }) => busy), facts(({ rank }) => rank), facts(({ leader }) => leader)],
    spot: facts(({ market }) => Number(market === 'spot')),
    members: readGroup ? all : undefined,
    now: 0,
  };
}

export const answer = (world) => decide(situation(world)).answer.toSorted();

/** Instances by id, ranked in the order given. An id starts with its zone. */
export const named = (spec) =>
  Object.entries<any>(spec).map(([id, fields], rank) => ({ id, zone: id[0], rank, ...fields }));

export const often = (usual, ...rest) => fc.constantFrom(usual, usual, usual, ...rest);
const zone = fc.constantFrom('a', 'b', 'c');
const market = fc.constantFrom('on-demand', 'on-demand', 'spot');

/** Any fleet, request and settings. `facts` replaces what the instances' facts may be. */
export const worldsOf = (maxLength: number, facts = {}) => fc.record({
  instances: fc.array(fc.record({
    zone,
    market,
    type: fc.constantFrom('s', 'm', 'l'),
    busy: often(0, 1, 1, 'missing', 'unavailable', undefined),
    rank: fc.constantFrom(0, 1, 2, 3, 4, 'missing', 'unavailable'),
    offered: often(true, false),
    state: often('InService', 'Standby', 'Terminating:Wait'),
    healthy: often(true, false),
    protectedFromScaleIn: often(false, true),
    ...facts,
  }), { maxLength, size: 'max' }).map((list) => list.map((instance, n): any => ({ ...instance, id: `i-${n}` }))),
  asked: fc.array(fc.tuple(zone, fc.integer({ min: 0, max: 5 }), market), { minLength: 1, maxLength: 4 }),
  cause: often('SCALE_IN', 'REBALANCE', 'INSTANCE_REFRESH', 'MAX_INSTANCE_LIFETIME', 'NEW'),
  ranked: often(true, false),
  readGroup: often(true, false),
  strictZones: often(false, true),
  maxTerminating: often(undefined, 2, 6),
  weights: often(undefined, { s: 1, m: 2, l: 4 }),
});

export const worlds = worldsOf(24);
