/** A stand-in for an instance: the real installer, agent and client, under a root folder of their own. */
import { execFileSync, spawn, type ChildProcess, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { installCommands } from '../../src/leases/client';
import { KEY_PREFIX } from '../stand-in/dynamodb';
import type { Api } from '../stand-in/server';
import { AwsError, query } from '../stand-in/wire';
import { LOOPBACK_ENV, REGION } from '../support/loopback';
import { Metadata } from './metadata';

export const TABLE = 'leases';
export const SHELLS = ['dash', 'bash', 'busybox'] as const;

/** A machine's `PATH` has no others, which shows what the installer and the script need. */
const UTILITIES = [
  'base64 cat chmod date find gzip ln mkdir mktemp mv readlink rm setsid sleep sort stat touch tr',
  // For jobs, and for the client that came before the agent.
  'env grep od sed true',
].join(' ').split(' ');

export const stsState = () => ({ userId: 'AROAEXAMPLE:i-unset' });
export const sts: Api = {
  service: 'sts',
  protocol: query,
  throttle: new AwsError('Throttling', 'Rate exceeded'),
  operations: { GetCallerIdentity: (_, { account }) => ({ UserId: account.state(stsState).userId }) },
};

type Env = Record<string, string | undefined>;

export interface MachineOptions {
  id?: string;
  /** What `sh` is. BusyBox supplies the utilities too. Default: the host's. */
  shell?: typeof SHELLS[number];
  /** The real AWS CLI and curl. Default: a small CLI in Node and no curl, so no metadata. */
  realTools?: boolean;
  /** The real curl beside the small CLI. */
  curl?: boolean;
  /** The agent takes a turn only when `step()` says so, and `date` stands still in between. Default: real time. */
  stepped?: boolean;
  /** A script that installs the agent. Default: `installCommands()` for `TABLE` and the two commands below. */
  userData?: string;
  stopCommand?: string;
  resumeCommand?: string;
  /** Further variables for all that runs here. */
  env?: Env;
}

export interface Ending {
  status: number | null;
  signal: string | null;
  stdout: string;
  stderr: string;
}

export interface Running {
  process: ChildProcess;
  /** What it has printed so far. */
  output: { stdout: string; stderr: string };
  /** Resolves once the output has this text. */
  printed(text: string): Promise<void>;
  ended: Promise<Ending>;
}

export async function until(condition: () => unknown, what = String(condition)): Promise<void> {
  for (const deadline = performance.now() + 90_000; !await condition(); await sleep(20)) {
    if (performance.now() > deadline) throw new Error(`Gave up waiting for ${what}`);
  }
}

export function which(program: string): string {
  const found = process.env.PATH!.split(':').map((folder) => path.join(folder, program)).find(fs.existsSync);
  if (!found) throw new Error(`${program} is not on PATH`);
  return found;
}

export class Machine {
  /**
   * Runs the user data. `startAgent()` then does what systemd would.
   *
   * @param aws has the variables that point the AWS CLI at the table
   */
  public static async start(aws: { readonly env: Env }, options: MachineOptions = {}): Promise<Machine> {
    const machine = new Machine(aws, options);
    await machine.metadata.start();
    const { stopCommand, resumeCommand } = options;
    const settings = { table: TABLE, region: REGION, keyPrefix: KEY_PREFIX, stopCommand, resumeCommand };
    const { userData = installCommands(settings).join('\n') } = options;
    execFileSync(machine.sh, ['-ec', userData], { env: machine.env, cwd: machine.root });
    return machine;
  }

  public readonly id: string;
  public readonly metadata: Metadata;
  /** `SCALE_IN_LEASE_ROOT`. */
  public readonly root = fs.mkdtempSync(path.join(os.tmpdir(), 'lease-machine-'));
  public readonly client = this.path('usr/local/bin/scale-in-lease');
  /** The whole protocol: all that a container mounts. */
  public readonly folder = this.path('run/scale-in-lease');
  public readonly sh = this.path('bin/sh');
  public agent?: Running;

  private readonly groups: number[] = [];

  private constructor(private readonly aws: { readonly env: Env }, private readonly options: MachineOptions) {
    const { id = 'i-0123456789abcdef0', shell, realTools, curl = realTools, stepped } = options;
    this.id = id;
    this.metadata = new Metadata(id);
    fs.chmodSync(this.root, 0o755);
    fs.mkdirSync(this.path('bin'));
    const utility = (program: string) => which(shell === 'busybox' ? shell : program);
    for (const program of UTILITIES) fs.symlinkSync(utility(program), this.path(`bin/${program}`));
    fs.symlinkSync(which(shell ?? 'sh'), this.sh);
    if (curl) fs.symlinkSync(which('curl'), this.path('bin/curl'));
    if (realTools) fs.symlinkSync(which('aws'), this.path('bin/aws'));
    else this.replace('aws', `exec '${process.execPath}' '${path.join(__dirname, 'small-aws-cli.js')}' "$@"`);
    if (stepped) {
      this.clock = Math.floor(Date.now() / 1000);
      this.replace('date', `read -r now <'${this.path('clock')}'; echo "$now"`);
      // The agent reports on descriptor 3 and waits there. All else sleeps only briefly.
      this.replace('sleep', `[ -z "$STEPPED" ] && exec '${which('sleep')}' 0.02; echo >&3; read -r _ <&3`);
    }
  }

  public get env(): Env {
    return {
      ...LOOPBACK_ENV,
      ...this.aws.env,
      PATH: `${path.dirname(this.client)}:${this.path('bin')}`,
      HOME: this.root,
      ...this.options.env,
      SCALE_IN_LEASE_ROOT: this.root,
      AWS_EC2_METADATA_SERVICE_ENDPOINT: this.metadata.url,
    };
  }

  /** What `date` gives on a stepped machine. */
  public get clock(): number {
    return Number(this.read('clock'));
  }

  public set clock(seconds: number) {
    fs.writeFileSync(this.path('clock.new'), `${seconds}\n`);
    fs.renameSync(this.path('clock.new'), this.path('clock'));
  }

  public get gate(): { state: string; until: number } | undefined {
    const [state, end] = this.read('run/scale-in-lease/gate').split(' ');
    return state ? { state, until: Number(end) } : undefined;
  }

  /** The names of the files in the folder of leases. */
  public get leases(): string[] {
    return fs.readdirSync(path.join(this.folder, 'leases')).sort();
  }

  public path(relative: string): string {
    return path.join(this.root, relative);
  }

  /** The text of a file, or nothing if there is none. */
  public read(relative: string): string {
    return fs.existsSync(this.path(relative)) ? fs.readFileSync(this.path(relative), 'utf8') : '';
  }

  public write(relative: string, text = ''): void {
    fs.writeFileSync(this.path(relative), text);
  }

  /** Puts a shell script in a program's place, or takes the program away. */
  public replace(program: string, script?: string): void {
    fs.rmSync(this.path(`bin/${program}`), { force: true });
    if (script) fs.writeFileSync(this.path(`bin/${program}`), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  }

  /** Runs some shell before each call of a program. */
  public wrap(program: string, script: string): void {
    fs.mkdirSync(this.path('wrapped'), { recursive: true });
    fs.renameSync(this.path(`bin/${program}`), this.path(`wrapped/${program}`));
    this.replace(program, `${script}\nexec '${this.path(`wrapped/${program}`)}' "$@"`);
  }

  /** Resolves once the agent has written the gate or, if stepped, has taken its first turn. */
  public async startAgent(env: Env = {}): Promise<void> {
    const { stepped } = this.options;
    const stdio: SpawnOptions['stdio'] = ['ignore', 'pipe', 'pipe', stepped ? 'pipe' : 'ignore'];
    this.agent = this.spawn(this.sh, [this.client, 'agent'], { ...env, STEPPED: stepped ? 'yes' : undefined }, stdio);
    if (stepped) return this.endOfTurn();
    await until(() => this.gate, 'the gate').catch((error) => {
      throw new Error(`${error.message}. The agent said: ${this.agent!.output.stderr}`);
    });
  }

  /** As a crash would: a command that it started goes on. */
  public async killAgent(): Promise<void> {
    const { process: agent } = this.agent!;
    const exited = once(agent, 'exit');
    process.kill(-agent.pid!, 'SIGKILL');
    await exited;
  }

  /** Moves the clock of a stepped machine on, and lets the agent take one turn. */
  public async step(seconds = 2): Promise<void> {
    this.clock += seconds;
    const ended = this.endOfTurn();
    (this.agent!.process.stdio[3] as Duplex).write('\n');
    await ended;
  }

  /** Starts any program here, in a process group of its own. */
  public spawn(program: string, args: string[], env: Env = {}, stdio: SpawnOptions['stdio'] = 'pipe'): Running {
    const child = spawn(program, args, { env: { ...this.env, ...env }, detached: true, stdio, cwd: this.root });
    this.groups.push(child.pid!);
    const output = { stdout: '', stderr: '' };
    child.stdout?.on('data', (chunk) => output.stdout += chunk);
    child.stderr?.on('data', (chunk) => output.stderr += chunk);
    for (const stream of child.stdio) stream?.on('error', () => {});
    return {
      process: child,
      output,
      printed: (text) => until(() => (output.stdout + output.stderr).includes(text), `"${text}"`),
      ended: new Promise((resolve) => child.on('close', (status, signal) => resolve({ status, signal, ...output }))),
    };
  }

  /** Starts `scale-in-lease ARGS`. */
  public start(args: string[], env: Env = {}): Running {
    return this.spawn(this.sh, [this.client, ...args], env);
  }

  public run(args: string[], { input = '', env = {} }: { input?: string; env?: Env } = {}): Promise<Ending> {
    const running = this.start(args, env);
    running.process.stdin!.end(input);
    return running.ended;
  }

  /** A job that runs until its input is closed. */
  public async startJob(env: Env = {}): Promise<Running> {
    const job = this.start(['run', '--', 'sh', '-c', 'echo started; cat; echo finished'], env);
    await job.printed('started');
    return job;
  }

  /** Kills all that was started here, and empties `/run`. */
  public powerOff(): void {
    const kill = (group: number) => {
      try {
        process.kill(-group, 'SIGKILL');
      } catch {
        // The group had ended.
      }
    };
    this.groups.splice(0).forEach(kill);
    // The agent's record of the command that it started last, in a session of its own, names the process.
    const [record] = this.list('run/scale-in-lease/command');
    const [, pid, born] = /Command#(\d+)-(\d+)/.exec(record ?? '') ?? [];
    if (pid && startTimeOf(Number(pid)) === born) kill(Number(pid));
    fs.rmSync(this.path('run'), { recursive: true, force: true, maxRetries: 5 });
  }

  public async stop(): Promise<void> {
    this.powerOff();
    await this.metadata.stop();
    fs.rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
  }

  public list(relative: string): string[] {
    return fs.existsSync(this.path(relative)) ? fs.readdirSync(this.path(relative)) : [];
  }

  private endOfTurn(): Promise<void> {
    const { process: agent, output } = this.agent!;
    return new Promise((resolve, reject) => {
      const failed = (status: number) => reject(new Error(`The agent exited with ${status}: ${output.stderr}`));
      agent.once('exit', failed);
      agent.stdio[3]!.once('data', () => resolve(void agent.off('exit', failed)));
    });
  }
}

/** Field 22 of the process's `stat`, or nothing once it has ended. */
export function startTimeOf(pid: number): string | undefined {
  try {
    const fields = fs.readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').pop()!.split(' ');
    return fields[0] === 'Z' ? undefined : fields[19];
  } catch {
    return undefined;
  }
}
