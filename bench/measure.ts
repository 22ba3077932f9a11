import { setTimeout as sleep } from 'node:timers/promises';

export interface Row {
  work: string;
  result: string;
  goal?: string;
  met?: boolean;
}

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
}

/**
 * Takes turns between the contenders, so that a change in the machine's load falls on all of them, and gives each one's
 * median.
 */
export async function medians(rounds: number, ...contenders: Array<() => Promise<number> | number>): Promise<number[]> {
  const results = contenders.map((): number[] => []);
  for (let round = 0; round < rounds; round++) {
    for (const [place, contender] of contenders.entries()) results[place].push(await contender());
  }
  return results.map(median);
}

/** aws-cdk-lib keeps the cores busy for a while after a first synth. */
export async function untilIdle(): Promise<void> {
  for (let busy = true; busy;) {
    const before = process.cpuUsage();
    await sleep(200);
    const { user, system } = process.cpuUsage(before);
    busy = user + system > 20_000;
  }
}
