import { once } from 'node:events';
import { Worker } from 'node:worker_threads';

/** Each millisecond, it stops or continues the process by the CPU time that its threads have had in this period. */
const LIMITER = `
  const fs = require('node:fs');
  const { parentPort, workerData: { share, isOver } } = require('node:worker_threads');
  const PERIOD_MS = 20;
  parentPort.once('message', (pid) => {
    const tasks = '/proc/' + pid + '/task/';
    // A thread can end at any moment, and its time still counts.
    const msByThread = new Map();
    const usedMs = () => {
      for (const task of fs.readdirSync(tasks)) {
        try {
          msByThread.set(task, parseInt(fs.readFileSync(tasks + task + '/schedstat')) / 1e6);
        } catch (error) {
          if (!['ENOENT', 'ESRCH'].includes(error.code)) throw error;
        }
      }
      return msByThread.values().reduce((sum, ms) => sum + ms, 0);
    };
    try {
      for (let allowed = 0, renewAt = 0; Atomics.wait(isOver, 0, 0, 1) === 'timed-out';) {
        const used = usedMs();
        if (performance.now() >= renewAt) {
          // Time that was not used is lost, and time that was overdrawn is owed.
          [allowed, renewAt] = [Math.min(allowed, used) + share * PERIOD_MS, performance.now() + PERIOD_MS];
        }
        process.kill(pid, used < allowed ? 'SIGCONT' : 'SIGSTOP');
      }
    } finally {
      process.kill(pid, 'SIGCONT');
    }
  });
`;

/** Holds one child process to a share of a core, as a CPU quota does. Release it before it ends. Linux only. */
export async function cpuLimiter(share: number) {
  const isOver = new Int32Array(new SharedArrayBuffer(4));
  const worker = new Worker(LIMITER, { eval: true, execArgv: [], workerData: { share, isOver } });
  await once(worker, 'online');
  return {
    limit: (pid: number) => worker.postMessage(pid),
    release: async () => {
      Atomics.store(isOver, 0, 1);
      await once(worker, 'exit');
    },
  };
}
