/** Thousands of lifecycle actions against the stand-in's rate limits, simulated on a virtual clock. */
import { burst, longDrains } from '../test/hooks/crowd';
import type { Row } from './measure';

const PROBE = { kind: 'awaitHttp', port: 80, path: '/' } as const;
const percent = (share: number) => `${Math.round(share * 100)}%`;

async function burstRow(work: string, ...given: Parameters<typeof burst>): Promise<Row> {
  const { lost, minutes, throttled, calls, retries } = await burst(...given);
  return {
    work,
    result: `${lost} lost, the last ends after ${Math.round(minutes)} min; ${percent(throttled)} of calls throttled; `
      + `at the peak, retries ${retries.share.toFixed(1)}x and all calls ${calls.share.toFixed(1)}x of a limit`,
    goal: 'none lost; retries at most 3x',
    met: lost === 0 && retries.share <= 3,
  };
}

export async function run(): Promise<Row[]> {
  const rows = [
    await burstRow('2,000 launches in a minute, one command each', 'launch', 2000, 60),
    await burstRow('2,000 launches from a warm pool in a minute, awaitHttp', 'launch', 2000, 60, { step: PROBE, warm: true }),
    await burstRow('2,000 drains in a minute, one command each', 'terminate', 2000, 60),
  ];
  const { open, average, peak } = await longDrains(1000);
  return [...rows, {
    work: '1,000 Spot drains that follow a command, in their third hour',
    result: `${percent(average.share)} of the tightest limit (${average.limit}); `
      + `${percent(peak.share)} in the busiest five minutes`,
    goal: 'under 20%',
    met: open === 1000 && average.share < 0.2,
  }];
}
