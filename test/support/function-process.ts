import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import * as path from 'node:path';
import { createInterface } from 'node:readline';
import type { DeployedFunction } from './deployment';

export interface Invocation {
  result: any;
  /** What the handler wrote to standard output, line by line. */
  logs: string[];
  /** Milliseconds in the handler. The first call includes loading it. */
  ms: number;
  /** Peak resident memory so far, and the heap in use now, in bytes. */
  peakMemory: number;
  heap: number;
  /** The bundle files loaded so far. */
  loaded: string[];
}

export interface InvokeOptions {
  /** Milliseconds to add to the function's `Date.now()`. */
  clockOffset?: number;
  /** The function's timers and `performance.now()` run this many times slower. */
  slowdown?: number;
  /** Collect garbage before measuring the heap. */
  collect?: boolean;
}

/** Lambda gives a tenth of a function's memory to Node's young heap, and the rest to the old. */
const heapLimits = (megabytes: number) => [
  `--max-semi-space-size=${Math.floor(megabytes / 20)}`,
  `--max-old-space-size=${megabytes - Math.floor(megabytes / 10)}`,
];

/** One execution environment: a bundle in a Node process of its own, cold until its first call. Calls may overlap. */
export class FunctionProcess {
  private readonly child: ChildProcess;
  private readonly waiting = new Map<number, { resolve(invocation: Invocation): void; reject(error: Error): void }>();
  private logs: string[] = [];
  private calls = 0;
  /** For the calls that do not say otherwise. */
  public defaults: InvokeOptions = {};

  constructor(
    { directory, environment, memorySize }: Omit<DeployedFunction, 'logicalId'>,
    env: Record<string, string>,
    maxFiles = 1024,
  ) {
    const runtime = [
      process.execPath,
      '--expose-gc',
      ...heapLimits(memorySize),
      path.join(__dirname, 'function-runtime.js'),
      path.join(directory, 'index.js'),
    ];
    this.child = spawn('/bin/sh', ['-c', `ulimit -n ${maxFiles} && exec "$@"`, 'sh', ...runtime], {
      env: { ...environment, ...env },
      stdio: ['pipe', 'pipe', 'inherit'],
    });
    createInterface(this.child.stdout!).on('line', (line) => {
      if (!line.startsWith('\0')) return void this.logs.push(line);
      const { call, error, ...invocation } = JSON.parse(line.slice(1));
      if (error) this.waiting.get(call)!.reject(new Error(error));
      else this.waiting.get(call)!.resolve({ ...invocation, logs: this.logs });
      this.waiting.delete(call);
      this.logs = [];
    });
    this.child.on('close', (status) =>
      this.waiting.forEach(({ reject }) => reject(new Error(`The function exited with status ${status}`))));
  }

  public get pid(): number {
    return this.child.pid!;
  }

  public invoke(event: unknown, options: InvokeOptions = {}): Promise<Invocation> {
    const call = this.calls++;
    this.child.stdin!.write(`${JSON.stringify({ call, ...this.defaults, ...options })}\t${JSON.stringify(event)}\n`);
    return new Promise((resolve, reject) => this.waiting.set(call, { resolve, reject }));
  }

  public async stop(): Promise<void> {
    if (this.child.kill()) await once(this.child, 'close');
  }
}

/** One cold call. */
export async function invokeCold(
  fn: Omit<DeployedFunction, 'logicalId'>,
  env: Record<string, string>,
  event: unknown,
  options?: InvokeOptions,
): Promise<Invocation> {
  const environment = new FunctionProcess(fn, env);
  try {
    return await environment.invoke(event, options);
  } finally {
    await environment.stop();
  }
}
