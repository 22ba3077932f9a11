/** An instance in a cluster, with a step that a test calls at the times it chooses. */
import { setMaxListeners } from 'node:events';
import { configFromEnvironment } from '../../lambda/aws/environment';
import { lightClient } from '../../lambda/aws/light-client';
import { step as awaitNode } from '../../lambda/steps/await-kubernetes-node.step';
import { step as drain } from '../../lambda/steps/drain-kubernetes.step';
import { stacksState } from '../stand-in/cloudformation';
import { privateDnsNameOf } from '../stand-in/ec2';
import { eksState } from '../stand-in/eks';
import type { StandIn } from '../stand-in/server';
import { CERT, nodeOf, podOf, type PodOptions, type TestCluster } from './cluster';

/** The hook's timeout, in seconds. */
export const TIMEOUT = 7200;
let made = 0;

export class Machine {
  /** Unique, so that tests can share one cluster. It prefixes the names of this machine's pods. */
  public readonly id = `i-${(++made).toString(16).padStart(17, '0')}`;
  public readonly name: string;
  /** Each step of each test has its own name for the cluster, so that what a step remembers reaches no other. */
  public readonly clusterNames = { drain: `drain-${made}`, launch: `launch-${made}` };
  public readonly stack = { status: 'CREATE_COMPLETE', resources: {} };
  public readonly drain = this.caller(drain, this.clusterNames.drain);
  public readonly awaitNode = this.caller(awaitNode, this.clusterNames.launch);
  public spotWarning = false;
  /** The real time of the first call. */
  public startedAt?: number;
  /** Ends the call that is under way, as its time limit does. */
  public abort = () => {};

  constructor(private readonly aws: StandIn, private readonly cluster: TestCluster) {
    this.name = privateDnsNameOf(
      aws.account.launch({ id: this.id, privateAddress: `10.0.${made >> 8}.${made & 255}` }),
    );
    for (const name of Object.values(this.clusterNames)) {
      aws.account.state(eksState).set(name, { endpoint: cluster.endpoint, certificate: CERT });
    }
    aws.account.state(stacksState).set(this.id, this.stack);
  }

  /** Registers the node, with these pods. */
  public async join(pods: Record<string, PodOptions> = {}, spec = {}): Promise<this> {
    await this.cluster.add('nodes', nodeOf(this.name, this.id, spec));
    await this.run(pods);
    return this;
  }

  public async run(pods: Record<string, PodOptions>, node = this.name): Promise<void> {
    await Promise.all(Object.entries(pods).map(([name, { app = name, ...options }]) =>
      this.cluster.add('pods', podOf(this.own(name), node, { ...options, app: this.own(app) }))));
  }

  public own(name: string): string {
    return `${this.id}-${name}`;
  }

  /** The pods that have been told to stop, or with `false` those that have not. */
  public async stopping(isStopping = true, node = this.name): Promise<string[]> {
    const pods = await this.cluster.podsOn(node);
    return pods.filter(({ metadata }) => Boolean(metadata.deletionTimestamp) === isStopping)
      .map(({ metadata }) => metadata.name.slice(this.id.length + 1)).sort();
  }

  /** The kubelet's part: pods that were told to stop go. */
  public async reap(): Promise<void> {
    await Promise.all((await this.stopping()).map((name) => this.cluster.removePod(this.own(name))));
  }

  /** Gives a function that calls the step so many seconds after its start, with the state that it last returned. */
  private caller(step: any, cluster: string) {
    let state: unknown;
    return async (seconds: number): Promise<any> => {
      const startedAt = this.startedAt ??= Date.now();
      const over = new AbortController();
      setMaxListeners(0, over.signal);
      this.abort = () => over.abort(new Error('No answer in time'));
      const outcome = await step({ cluster, stackId: this.id }, state, {
        action: { instanceId: this.id, spotWarning: this.spotWarning },
        now: startedAt + seconds * 1000,
        startedAt,
        deadline: startedAt + TIMEOUT * 1000,
        send: lightClient({ ...configFromEnvironment(), endpoint: this.aws.url, maxAttempts: 1 }, over.signal),
        abortSignal: over.signal,
      }).finally(() => over.abort());
      state = outcome.state && JSON.parse(JSON.stringify(outcome.state));
      return { ...outcome, callBy: outcome.callBy && (outcome.callBy - startedAt) / 1000 };
    };
  }
}
