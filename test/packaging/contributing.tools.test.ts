/** Follows the recipes of docs/contributing.md to the letter, in a copy of the checkout. */
import * as fs from 'node:fs';
import * as path from 'node:path';
import { ROOT, run, useScratch } from './shell';

const scratch = useScratch();
/** Each block belongs to the file that the paragraph above it names first. */
const BLOCK = /`((?:src|lambda)\/[\w/.-]+\.ts)`[^]*?```diff\n([^]*?)```/g;

function apply(file: string, block: string): void {
  const lines = fs.existsSync(file) ? fs.readFileSync(file, 'utf8').split('\n') : [''];
  let next = 0;
  for (const line of block.trimEnd().split('\n')) {
    if (line.startsWith('+')) {
      lines.splice(next++, 0, line.slice(1));
    } else {
      expect(lines).toContain(line.slice(1));
      next = lines.indexOf(line.slice(1)) + 1;
    }
  }
  fs.writeFileSync(file, lines.join('\n'));
}

const USE_BOTH = `
import { HookStep, Preference, Signal } from '../../src';
import { useHooks } from '../hooks/harness';
import { deployPolicy } from '../policy/harness';
import { policyRequest } from '../stand-in/request';
import { hooked } from '../steps/hooked';

const start = useHooks();

test('the signal ranks, and the step waits', async () => {
  const fleet = start(hooked(() => [HookStep.awaitTag('done')])());
  const [tagged, plain] = [fleet.aws.account.launch({ tags: { a: '1' } }), fleet.aws.account.launch()];
  const policy = deployPolicy({ prefer: [Preference.lowest(Signal.tagCount())] });
  expect((await policy.ask(fleet.aws, policyRequest([tagged, plain], 1))).ids).toEqual([plain.id]);

  const action = fleet.drain(plain);
  await fleet.run(120);
  expect(action.result).toBeUndefined();
  plain.tags = { done: 'yes' };
  await fleet.settle();
  expect(action.result).toBe('CONTINUE');
});`;

test('a new signal and a new step take three files each, compile, and work', async () => {
  const copy = scratch('copy');
  const needed = 'bench cli client examples lambda scripts src test jest.config.js package.json tsconfig.json';
  for (const name of [...needed.split(' '), 'tsconfig.check.json']) {
    fs.cpSync(path.join(ROOT, name), path.join(copy, name), { recursive: true });
  }
  fs.symlinkSync(path.join(ROOT, 'node_modules'), path.join(copy, 'node_modules'));

  const blocks = [...fs.readFileSync(path.join(ROOT, 'docs', 'contributing.md'), 'utf8').matchAll(BLOCK)];
  expect(blocks).toHaveLength(6);
  for (const [, file, block] of blocks) apply(path.join(copy, file), block);
  fs.writeFileSync(path.join(copy, 'test', 'packaging', 'recipes.test.ts'), USE_BOTH);

  await run(copy, ['npx', 'tsc', '--project', 'tsconfig.check.json']);
  await run(copy, ['npx', 'tsx', 'scripts/bundle.ts']);
  expect((await run(copy, ['npx', 'jest', 'packaging/recipes'])).stderr).toContain('1 passed, 1 total');
}, 600_000);
