import { StandIn, type Api } from '../stand-in/server';
import type { Deployment } from '../support/deployment';
import type { FunctionProcess } from '../support/function-process';
import { Fleet, HOOK_APIS } from './fleet';

export * from './fleet';

/**
 * Call it at the top of a test file.
 * It gives a way to start a fleet in an empty account; functions stay warm from test to test.
 */
export function useHooks(...moreApis: Api[]): (deployment: Deployment) => Fleet {
  const processes = new Map<string, FunctionProcess>();
  let aws: StandIn;
  beforeAll(async () => {
    aws = await StandIn.start(...HOOK_APIS, ...moreApis);
  });
  afterAll(async () => {
    await Promise.all([...processes.values()].map((process) => process.stop()));
    await aws.stop();
  });
  return (deployment) => {
    aws.reset();
    return new Fleet(aws, deployment, processes);
  };
}
