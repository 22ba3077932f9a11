import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { promisify } from 'node:util';

export const ROOT = path.join(__dirname, '..', '..');

/** What a user's shell would hold: none of the settings and programs that `npm run` adds. */
const USER_ENV = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^npm_(package|lifecycle|config_local_prefix|config_prefix)/.test(name),
    ),
  ),
  PATH: process.env
    .PATH!.split(path.delimiter)
    .filter((folder) => !folder.includes('node_modules'))
    .join(path.delimiter),
  CDK_DISABLE_VERSION_CHECK: 'true',
};

/** Runs a program to its end. If it fails, the error holds all that it printed. */
export function run(cwd: string, [program, ...args]: string[], env: Record<string, string> = {}) {
  return promisify(execFile)(program, args, { cwd, env: { ...USER_ENV, ...env }, maxBuffer: 2 ** 26 }).catch(
    (error) => {
      throw new Error(`${error.message}\n${error.stdout}`);
    },
  );
}

/** A folder outside the checkout for the tests of one file. Call the result to make a folder in it. */
export function useScratch(): (name: string) => string {
  let scratch: string;
  beforeAll(() => void (scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'cdk-scale-in-'))));
  afterAll(() => fs.rmSync(scratch, { recursive: true, force: true }), 120_000);
  return (name) => {
    fs.mkdirSync(path.join(scratch, name), { recursive: true });
    return path.join(scratch, name);
  };
}
