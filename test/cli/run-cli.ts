import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as path from 'node:path';
import { text } from 'node:stream/consumers';
import { LOOPBACK_ENV } from '../support/loopback';

export const CLI = path.join(__dirname, '..', '..', 'assets', 'cli', 'index.js');

export interface RunOptions {
  /** On top of the loopback settings; `undefined` removes a variable. */
  env?: Record<string, string | undefined>;
  input?: string | Buffer;
  cwd?: string;
}

/** On a busy machine any call can be slow enough to be named. */
export const withoutProgress = (stderr: string) => stderr.replace(/^Still (waiting|reading).*\n/gm, '');

/** Runs the bundled CLI in a process of its own. */
export async function runCli(args: string[], { env, input, cwd }: RunOptions = {}) {
  const child = spawn(process.execPath, [CLI, ...args], { env: { ...LOOPBACK_ENV, ...env }, cwd });
  // The command may end without reading its input.
  child.stdin.on('error', () => {}).end(input);
  const [stdout, stderr, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  return { status: status as number, stdout, stderr: withoutProgress(stderr) };
}
