/** Synthesis of many groups with everything on them, beside plain CDK making as many resources of the same kinds. */
import { execFileSync } from 'node:child_process';
import * as path from 'node:path';
import { medians, type Row } from './measure';

const GROUPS = 50;

export async function run(): Promise<Row[]> {
  const synth = (...args: string[]): { ms: number; counts: Record<string, number> } =>
    JSON.parse(
      execFileSync(
        process.execPath,
        ['--import', 'tsx', path.join(__dirname, 'synth-app.ts'), String(GROUPS), ...args],
        { encoding: 'utf8' },
      ),
    );
  const total = (counts: Record<string, number>) => Object.values(counts).reduce((sum, count) => sum + count, 0);
  const { counts } = synth();
  let plainCounts = {};
  const [ours, plain] = await medians(11, () => synth().ms, () => {
    const result = synth(JSON.stringify(counts));
    plainCounts = result.counts;
    return result.ms;
  });
  return [{
    work: `Synth, ${GROUPS} groups with policy, hooks and leases`,
    result: `${ours.toFixed(0)} ms for ${total(counts)} resources against ${plain.toFixed(0)} ms for ${total(plainCounts)}, ${(ours / plain).toFixed(2)}x`,
    goal: '1.2x',
    met: ours / plain <= 1.2,
  }];
}
