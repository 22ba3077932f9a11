import { execFile } from 'node:child_process';
import * as path from 'node:path';
import { promisify } from 'node:util';
import { SITUATIONS, type runRaces } from './race/race';

const SHARE = 5_000;
const TIMEOUT = 3_600_000;

async function runShare(first: number): ReturnType<typeof runRaces> {
  const args = ['--import', 'tsx', path.join(__dirname, 'race', 'share.ts'), `${first}`, `${SHARE}`];
  return JSON.parse((await promisify(execFile)(process.execPath, args, { env: process.env, timeout: TIMEOUT })).stdout);
}

test('in 10,000 interleavings of what the real AWS CLI sends, no job is lost and no instance waits for ever', async () => {
  const shares = await Promise.all([1, 1 + SHARE].map(runShare));
  expect(shares.flatMap(({ violations }) => violations)).toEqual([]);
  for (const situation of SITUATIONS) expect([situation, shares.reduce((sum, { seen }) => sum + (seen[situation] ?? 0), 0) >= 50]).toEqual([situation, true]);
}, TIMEOUT);
