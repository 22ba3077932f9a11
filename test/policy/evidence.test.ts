/** What a call makes of a reader that gives no fact for some instances. */
import { Evidence } from '../../lambda/policy/evidence';
import { FactReader } from '../../lambda/policy/fact-reader';
import { RecentValues } from '../../lambda/policy/memory';
import { Store } from '../../lambda/signals/reader';

const IDS = ['i-read', 'i-skipped', 'i-failed'];

async function examined() {
  const settings: any = { signals: [{ kind: 'spot' }], protect: [{ test: 'above', signal: 0, limit: 0 }], prefer: [] };
  const candidates = IDS.map((id) => ({ id, zone: 'a', market: 'spot', type: '' }));
  const request = { groupName: 'workers', cause: 'SCALE_IN', asked: [], candidates, hasMore: false, ignored: 0 };
  const turns = new RecentValues<boolean>(new Store(), 'turns', 0);
  const failed = jest.fn();
  const context: any = { now: 0, warm: new Store(), abortSignal: new AbortController().signal, failed };
  const evidence = new Evidence(settings, request, turns, async (_signal, { put, skip }) => {
    put('i-read', 1);
    skip(['i-skipped']);
  }, context);
  await evidence.examine(IDS);
  return { evidence, turns, failed };
}

test('an instance that a reader ends without is unavailable at once, and is not reported as late', async () => {
  const { evidence, failed } = await examined();
  expect(Object.fromEntries(evidence.situation().facts[0])).toEqual({ 'i-read': 1, 'i-failed': 'unavailable' });
  evidence.close();
  expect(failed).not.toHaveBeenCalled();
});

test('an instance that a reader skips has not had its turn, and comes first in the next call', async () => {
  const { evidence, turns } = await examined();
  evidence.recordTurns(false);
  expect(turns.stalestFirst(IDS)).toEqual(['i-skipped', 'i-read', 'i-failed']);
});

test('a fact or a skip that comes after the call has ended changes nothing', async () => {
  const call = new AbortController();
  const context: any = { abortSignal: call.signal, failed: jest.fn() };
  const reader = new FactReader({ kind: 'spot' }, true, async (_signal, { put, skip }) => {
    put('i-early', 1);
    call.abort();
    put('i-late', 0);
    skip(['i-skipped']);
  }, context);
  const onFact = jest.fn();
  await reader.read(['i-early', 'i-late', 'i-skipped'], { onFact });
  reader.close();
  expect(Object.fromEntries(reader.facts))
    .toEqual({ 'i-early': 1, 'i-late': 'unavailable', 'i-skipped': 'unavailable' });
  expect(onFact.mock.calls).toEqual([['i-early', 1]]);
});
