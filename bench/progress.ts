/** Seeded fleets of 10 to 30,000, with every mix of signals and latencies, on a virtual clock. */
import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { buildSync } from 'esbuild';
import type { Row } from './measure';

type Progress = typeof import('../test/policy/progress');
type Outcome = ReturnType<Progress['scenarioOf']> & Awaited<ReturnType<Progress['progress']>>;

const SEEDS = 100;

/** Bundled, because loading a module on demand takes real time, during which the virtual clock would run on. */
function load(): Progress {
  const directory = fs.mkdtempSync(path.join(os.tmpdir(), 'progress-'));
  const outfile = path.join(directory, 'progress.js');
  const entryPoints = [path.join(__dirname, '../test/policy/progress.ts')];
  buildSync({
    entryPoints,
    outfile,
    bundle: true,
    platform: 'node',
    define: { __filename: JSON.stringify(__filename) },
  });
  try {
    // eslint-disable-next-line @typescript-eslint/no-require-imports
    return require(outfile);
  } finally {
    fs.rmSync(directory, { recursive: true });
  }
}

export async function run(): Promise<Row[]> {
  const { progress, scenarioOf } = load();
  const outcomes: Outcome[] = [];
  for (let seed = 1000; seed < 1000 + SEEDS; seed++) {
    const scenario = scenarioOf(seed, 30_000);
    const outcome = await progress(scenario);
    if (!outcome.isInTime) console.error(`Late: seed ${seed}, ${JSON.stringify({ ...scenario, ...outcome })}`);
    outcomes.push({ ...scenario, ...outcome });
  }

  const row = (work: string, goal: string, some: Outcome[]): Row => {
    const count = (field: 'isInTime' | 'busyNamed' | 'throttled') => some.filter((outcome) => outcome[field]).length;
    const calls = some.map((outcome) => outcome.calls);
    return {
      work: `${some.length} fleets in which ${work}`,
      result: `${count('isInTime')} in time, at most ${Math.max(...calls)} calls; `
        + `${count('busyNamed')} named a busy one, ${count('throttled')} were throttled`,
      goal,
      met: count('isInTime') === some.length && count('busyNamed') === 0,
    };
  };
  return [
    row('half may go', '5 calls', outcomes.filter(({ idle }) => idle === 'many')),
    row('few of the zone that is asked may go', 'two readings', outcomes.filter(({ idle }) => idle !== 'many')),
  ];
}
