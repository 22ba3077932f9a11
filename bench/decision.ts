/** The pure decision alone, in its worst case: every pool is sorted, a shortfall moves, and every verdict is made. */
import { decide } from '../src/core/decide';
import type { Situation } from '../src/core/situation';
import { medians, type Row } from './measure';

const CANDIDATES_PER_SAMPLE = 90_000;

function timer(size: number): () => number {
  const candidates = Array.from({ length: size }, (_, n) => ({
    id: `i-${(n * 2654435761).toString(16)}`,
    zone: 'abc'[n % 3],
    market: 'spot',
    type: '',
  }));
  const situation: Situation = {
    settings: {
      signals: [{ kind: 'hold', key: 'keep' }, { kind: 'age' }],
      protect: [{ test: 'above', signal: 0, limit: 0 }],
      prefer: [{ order: 'lowest', signal: 1 }],
    },
    request: {
      groupName: '',
      cause: 'SCALE_IN',
      asked: [{ zone: 'a', market: 'spot', capacity: size / 2 }],
      candidates,
      hasMore: false,
      ignored: 0,
    },
    facts: [
      new Map(candidates.map(({ id }, n) => [id, Number(n % 10 === 0)])),
      new Map(candidates.map(({ id }, n) => [id, (n * 7919) % size])),
    ],
    now: 0,
  };
  return () => {
    // Every sample covers as many candidates, or the small size's median would be one that no garbage collection fell
    // into.
    const calls = CANDIDATES_PER_SAMPLE / size;
    const start = performance.now();
    for (let call = 0; call < calls; call++) decide(situation).verdicts();
    return (performance.now() - start) / calls;
  };
}

export async function run(): Promise<Row[]> {
  const [small, large] = await medians(21, timer(3000), timer(30_000));
  const bound = 10 * Math.log(30_000) / Math.log(3000);
  return [{
    work: 'The decision alone, 3,000 and 30,000 candidates',
    result: `${small.toFixed(1)} and ${large.toFixed(1)} ms, ${(large / small).toFixed(1)}x`,
    goal: `n log n, ${bound.toFixed(1)}x`,
    met: large / small <= bound,
  }];
}
