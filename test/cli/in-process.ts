import { Command } from 'commander';
import { defineDoctor, defineExplain } from '../../cli/group-commands';
import { withoutProgress, type runCli } from './run-cli';

/**
 * Runs `doctor` or `explain` from source, for tables of cases where a process for each would take most of the time.
 * It takes the process's own streams, so run one at a time. An error that would end the command is thrown.
 */
export const runInProcess: typeof runCli = async (args, { env } = {}) => {
  const program = new Command().option('--json').exitOverride();
  defineDoctor(program);
  defineExplain(program);
  const environment = jest.replaceProperty(process, 'env', { ...env });
  const writes = [process.stdout, process.stderr].map((stream) => jest.spyOn(stream, 'write').mockReturnValue(true));
  try {
    await program.parseAsync(args, { from: 'user' });
    const [stdout, stderr] = writes.map(({ mock }) => mock.calls.map(([text]) => text).join(''));
    return { status: process.exitCode as number, stdout, stderr: withoutProgress(stderr) };
  } finally {
    process.exitCode = undefined;
    environment.restore();
    for (const write of writes) write.mockRestore();
  }
};
