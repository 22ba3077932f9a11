import type { Command } from 'commander';
import { CliError } from './errors';
import type { SimulateOptions } from './simulate';

export function defineSimulate(program: Command): void {
  program.command('simulate')
    .summary('compare termination policies in a model of Auto Scaling')
    .description('Runs each policy of a scenario in a model of Auto Scaling, on a virtual clock, and sets them side by side. It needs no AWS account.')
    .argument('[scenario]', 'a YAML or JSON file, or - for standard input')
    .option('--html <file>', 'also write a self-contained report with plots')
    .option('--plot <file>', 'also write the main figures as a bar chart in SVG')
    .option('--example', 'print a scenario to start from')
    .addHelpText('after', '\nExample:\n  cdk-scale-in simulate --example > week.yaml\n  cdk-scale-in simulate week.yaml --html report.html')
    .action(async (scenario: string | undefined, _options: unknown, command: Command) => {
      const options = command.optsWithGlobals<SimulateOptions & { example?: boolean }>();
      if (options.example) {
        if (scenario || options.json || options.html || options.plot) throw new CliError('--example only prints a YAML scenario', 'Save it with "--example > week.yaml", then simulate that file');
        (await import('./simulator/starter')).printStarter();
      } else {
        if (scenario === undefined) throw new CliError('No scenario is given', 'Name a file; "cdk-scale-in simulate --example > week.yaml" writes one to start from');
        await (await import('./simulate')).runSimulate(scenario, options);
      }
    });
}
