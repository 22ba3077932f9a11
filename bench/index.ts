/** `npm run bench` runs every topic; `npm run bench -- policy synth` runs some. */
import * as os from 'node:os';
import '../test/support/loopback';
import { table } from '../cli/table';
import { untilIdle, type Row } from './measure';

const TOPICS: Record<string, () => Promise<{ run(): Promise<Row[]> }>> = {
  policy: () => import('./policy'),
  decision: () => import('./decision'),
  signals: () => import('./signals'),
  progress: () => import('./progress'),
  'lease-client': () => import('./lease-client'),
  'lease-signal': () => import('./lease-signal'),
  steps: () => import('./steps'),
  cli: () => import('./cli'),
  simulate: () => import('./simulate'),
  comparison: () => import('./comparison'),
  sweep: () => import('./sweep'),
  crowd: () => import('./crowd'),
  synth: () => import('./synth'),
  faults: () => import('./faults'),
};

async function main(names: string[]): Promise<void> {
  const unknown = names.find((name) => !(name in TOPICS));
  if (unknown) throw new Error(`There is no topic "${unknown}". Choose from ${Object.keys(TOPICS).join(', ')}.`);
  console.log(`Node ${process.version}, ${os.availableParallelism()} cores of ${os.cpus()[0].model}. AWS is a loopback stand-in.`);
  for (const name of names.length > 0 ? names : Object.keys(TOPICS)) {
    await untilIdle();
    const rows = await (await TOPICS[name]()).run();
    const cells = rows.map(({ work, result, goal, met }) => [
      work,
      result,
      goal ? `${goal}: ${met ? 'met' : 'MISSED'}` : '',
    ]);
    console.log(['', ...table([name, 'result', 'goal'], cells)].join('\n'));
  }
}

void main(process.argv.slice(2));
