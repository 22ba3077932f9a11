import { protectionCheck } from '../../src/core/protections';

/** The verdict on an instance that has this value and this age. `undefined` was not examined. */
function verdictOf(rule, value, age?) {
  const facts = [value, age].map((fact) => new Map(fact === undefined ? [] : [['i-1', fact]]));
  const settings = { signals: [{ kind: 'leases' }, { kind: 'age' }], protect: [{ signal: 0, ...rule }], prefer: [] };
  const hold = protectionCheck({ settings, request: { cause: 'SCALE_IN' }, facts, now: 0 } as any)('i-1');
  return hold?.verdict ?? 'free';
}

test.each([
  ['above', ['free', 'free', 'protected']],
  ['below', ['protected', 'free', 'free']],
])('%s holds only strictly past its limit', (comparison, verdicts) => {
  expect([9.99, 10, 10.01].map((value) => verdictOf({ test: comparison, limit: 10 }, value))).toEqual(verdicts);
});

test.each([
  [1, 60, 'protected'],
  [1, 61, 'free'],
  [1, 'missing', 'protected'],
  [1, 'unavailable', 'unavailable'],
  [1, undefined, 'not-examined'],
  [0, 'unavailable', 'free'],
  ['unavailable', 61, 'free'],
  ['unavailable', 60, 'unavailable'],
])('under a maxAge of 60 s, the value %s at the age %s is %s', (value, age, verdict) => {
  expect(verdictOf({ test: 'above', limit: 0, maxAge: { signal: 1, seconds: 60 } }, value, age)).toBe(verdict);
});
