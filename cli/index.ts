#!/usr/bin/env node
/** The `cdk-scale-in` command. Each subcommand loads its code only when it runs, which keeps `--help` quick. */
import { readFileSync } from 'node:fs';
import * as path from 'node:path';
import { Command, CommanderError } from 'commander';
import { EXIT, isCliError } from './errors';
import { defineDoctor, defineExplain } from './group-commands';
import { defineSimulate } from './simulate-command';
import { printLines } from './terminal';

// Read when it runs, since a release sets the version after bundling. The bundle is assets/cli/index.js.
const { version } = JSON.parse(readFileSync(path.join(__dirname, '..', '..', 'package.json'), 'utf8'));

const program = new Command('cdk-scale-in')
  .description('Find out why an Auto Scaling group does not shrink, and what a termination policy would do.')
  .version(version)
  .option('--profile <name>', 'AWS profile to use')
  .option('--region <name>', 'AWS region of the group')
  .option('--json', 'print one JSON document, for scripts')
  .configureHelp({ showGlobalOptions: true })
  .configureOutput({ outputError: (text) => printLines([text.trim().replaceAll('\n', ' ')], process.stderr) })
  .exitOverride();
defineDoctor(program);
defineExplain(program);
defineSimulate(program);

function statusOf(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.badInput;
  if (isCliError(error)) {
    printLines([`error: ${error.message}`], process.stderr);
    return error.status;
  }
  printLines(['cdk-scale-in has a bug. Please report it with these lines:', ...String((error as Error)?.stack ?? error).split('\n')], process.stderr);
  return EXIT.bug;
}

// A reader such as `head` may leave early. The command still ends with its own status.
process.stderr.on('error', () => {});
process.stdout.on('error', ({ code, message }: NodeJS.ErrnoException) => {
  if (code === 'EPIPE') return;
  printLines([`error: Cannot write the output: ${message}. Send it somewhere else.`], process.stderr);
  process.exit(EXIT.badInput);
});

program.parseAsync().catch((error) => {
  process.exitCode = statusOf(error);
});
