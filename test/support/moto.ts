import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { LOOPBACK_ENV } from './loopback';

export interface Moto {
  readonly url: string;
  stop(): Promise<void>;
}

/** Starts moto's server on a free loopback port. */
export async function startMoto(env: Record<string, string> = {}): Promise<Moto> {
  const server = spawn('moto_server', ['--host', '127.0.0.1', '--port', '0'], {
    env: { ...LOOPBACK_ENV, PATH: process.env.PATH, ...env },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  await once(server, 'spawn');
  const url = await new Promise<string>((resolve, reject) => {
    createInterface(server.stderr).on('line', (line) => /http:\/\/127\.0\.0\.1:\d+/.exec(line)?.forEach(resolve));
    server.once('close', (code) => reject(new Error(`moto_server ended with status ${code} before it listened`)));
  });
  return {
    url,
    stop: async () => {
      if (server.kill()) await once(server, 'close');
    },
  };
}
