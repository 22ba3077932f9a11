import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';

/** From 0 up to, but not including, 1. */
export type Random = () => number;

const STREAMS = ['arrivals', 'instances', 'placement'] as const;

/** Each use has a stream of its own, so that every policy meets the same jobs and the same first instances. */
export function seededRandom(seed: number, stream: typeof STREAMS[number]): Random {
  const generator = xoroshiro128plus(seed);
  for (let n = 0; n <= STREAMS.indexOf(stream); n++) generator.jump();
  return () => uniformFloat64(generator);
}
