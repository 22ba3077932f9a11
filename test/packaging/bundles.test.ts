import * as fs from 'node:fs';
import * as path from 'node:path';
import { SIGNAL_TRAITS } from '../../src/core/signal-settings';
import { STEP_TRAITS } from '../../src/core/step-settings';

const filesOf = (bundle: string, ending: string) =>
  new Set(fs.readdirSync(path.join(__dirname, '..', '..', 'assets', bundle)).filter((file) => file.endsWith(ending)));

test.each(['policy', 'hook-advance', 'cli'])('the %s bundle has exactly the readers that the traits name', (bundle) => {
  const named = Object.values(SIGNAL_TRAITS).map(({ reader }) => `${reader}.reader.js`);
  expect(filesOf(bundle, '.reader.js')).toEqual(new Set(named));
});

test('the hook\'s bundle has exactly the steps that the traits name', () => {
  const named = Object.values(STEP_TRAITS).map(({ file }) => `${file}.step.js`);
  expect(filesOf('hook-advance', '.step.js')).toEqual(new Set(named));
});
