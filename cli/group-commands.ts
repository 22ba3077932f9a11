/** The arguments of the commands that read a live group. */
import { InvalidArgumentError, Option, type Command } from 'commander';
import { CAUSES } from '../src/core/request';

const TARGET = 'name or ARN of the Auto Scaling group, or the id of one of its instances';
const MAX_COUNT = 1_000_000;

function parseCount(text: string): number {
  if (/^\s*\d+\s*$/.test(text) && Number(text) >= 1 && Number(text) <= MAX_COUNT) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from 1 to ${MAX_COUNT}.`);
}

function parseCause(text: string): string {
  const cause = text.trim().toUpperCase().replace(/[- ]/g, '_');
  if (CAUSES.includes(cause)) return cause;
  throw new InvalidArgumentError(`Give one of ${CAUSES.join(', ')}.`);
}

export function defineDoctor(program: Command): void {
  program.command('doctor')
    .description('find what stops a group from scaling in')
    .argument('<group>', TARGET)
    .addHelpText('after', '\nExit status: 0 no fault, 1 a fault, 2 bad input, 3 AWS could not all be read.')
    .action(async (group: string, _options, command: Command) => {
      process.exitCode = await (await import('./doctor')).doctor(group, command.optsWithGlobals());
    });
}

export function defineExplain(program: Command): void {
  program.command('explain')
    .description('say why a group is not shrinking, and who would go')
    .argument('<group>', TARGET)
    .option('--cause <cause>', `${CAUSES.join(', ')} (default: what is happening, or SCALE_IN)`, parseCause)
    .option('--count <capacity>', 'capacity to terminate (default: what is above the desired capacity, or 1)', parseCount)
    .addOption(new Option('--request <file>', 'replay a saved request or log line against today\'s facts; - is standard input').conflicts(['cause', 'count']))
    .option('--all', 'list every instance of a large group, and every wait')
    .option('--http', 'read HTTP signals, by calling the instances\' private addresses from here')
    .option('--invoke', 'run your own code: a handler, or the function behind a signal')
    .addHelpText('after', '\nExit status: 0 all that is asked can go, 1 some is held, 2 bad input, 3 AWS could not all be read.')
    .action(async (group: string, _options, command: Command) => {
      process.exitCode = await (await import('./explain')).explain(group, command.optsWithGlobals());
    });
}
