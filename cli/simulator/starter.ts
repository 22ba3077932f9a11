import starter from '../../examples/scenarios/ci-week.yaml' with { type: 'text' };

export function printStarter(): void {
  process.stdout.write(starter);
}
