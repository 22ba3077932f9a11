/** The real policy decision, hook and keeper, with their ports on the race's group and network. */
import { advance } from '../../../lambda/hooks/advance';
import { spotNoteName } from '../../../lambda/hooks/claims';
import { dispatch, type DispatchPorts } from '../../../lambda/hooks/dispatch';
import type { Ports } from '../../../lambda/hooks/ports';
import type { Run } from '../../../lambda/hooks/run';
import { awaitLeases, type LapseWatch } from '../../../lambda/leases/drain';
import { keepTable, type KeeperEvent } from '../../../lambda/leases/keeper';
import { LeaseTable } from '../../../lambda/leases/table';
import { read } from '../../../lambda/signals/leases.reader';
import { Store } from '../../../lambda/signals/reader';
import { decide } from '../../../src/core/decide';
import type { HookPlan } from '../../../src/core/hook-settings';
import { parseRequest } from '../../../src/core/request';
import type { Fact } from '../../../src/core/signal-settings';
import { GROUP } from '../../stand-in/account';
import { KEY_PREFIX } from '../../stand-in/dynamodb';
import { policyRequest } from '../../stand-in/request';
import { TABLE } from '../machine';
import { tolerate } from './network';
import type { Race, Worker } from './race';

export const HOOK = 'drain';
const settings = { table: TABLE, keyPrefix: KEY_PREFIX };
const plan = { steps: [{ kind: 'awaitLeases', ...settings }], timeout: 48 * 3600, onFailure: 'CONTINUE' } as HookPlan;

export class Handlers {
  private readonly runs = new Map<string, Run>();

  constructor(private readonly race: Race) {}

  public async askPolicy(offered: Worker[], cause: string): Promise<string[]> {
    const { time: { now }, network: { send } } = this.race;
    const signal = { kind: 'leases', ...settings } as const;
    const facts = new Map<string, Fact>(offered.map(({ id }) => [id, 'unavailable']));
    const context = { groupName: GROUP, now, send, abortSignal: new AbortController().signal, call: new Store(), warm: new Store(), failed: tolerate };
    await read(signal, { ids: [...facts.keys()], protects: true, put: (id, fact) => facts.set(id, fact), skip: () => {} }, context);
    return decide({
      settings: { signals: [signal], protect: [{ test: 'above', signal: 0, limit: 0, causes: ['SCALE_IN'] }], prefer: [] },
      request: parseRequest(policyRequest(offered, 1, cause)),
      facts: [facts],
      now,
    }).answer;
  }

  public async keep(event: KeeperEvent): Promise<void> {
    const { time: { now }, network: { send } } = this.race;
    await keepTable(settings, event, { send, now, log: () => this.race.saw('cordon lifted') }).catch(tolerate);
  }

  public dispatch(event: object): Promise<void> {
    return dispatch(event, { hookName: HOOK, transition: 'terminate', group: { name: GROUP }, stateMachineArn: 'machine' }, this.ports);
  }

  private async execute(name: string): Promise<void> {
    for (let run = this.runs.get(name)!; !run.done; await this.race.time.sleep(run.waitSeconds)) {
      this.runs.set(name, run = JSON.parse(JSON.stringify(await advance(run, plan, this.ports))));
    }
  }

  private isOpen(instanceId: string, token?: string): boolean {
    const { action } = this.race.worker(instanceId);
    return action !== undefined && (token ?? action.token) === action.token;
  }

  private member = ({ id, lifecycleState }: Worker) => ({ groupName: GROUP, instanceId: id, state: lifecycleState });

  private readonly ports: Ports & DispatchPorts = {
    now: () => this.race.time.now,
    heartbeat: async ({ instanceId }, token) => this.isOpen(instanceId, token),
    complete: async ({ instanceId }, token) => {
      const open = this.isOpen(instanceId, token);
      if (open) this.race.worker(instanceId).action!.complete();
      return open;
    },
    lifecycleState: async ({ instanceId }) => this.race.worker(instanceId).group && this.race.worker(instanceId).lifecycleState,
    instance: async ({ instanceId }) => ({ state: this.race.worker(instanceId).state, spot: this.race.worker(instanceId).market === 'spot' }),
    reclaimAt: async ({ instanceId }) => this.runs.get(spotNoteName(instanceId))?.reclaimAt,
    runStep: async (_, state, context) => {
      const table = new LeaseTable(settings, this.race.network.send);
      const outcome = await awaitLeases((cordon, closed) => table.setCordon(context.action.instanceId, cordon, closed), state as LapseWatch, context);
      if (/^leased/.test(outcome.detail!)) this.race.saw('drain waited for a job');
      if (outcome.status === 'done' && /^lapsed/.test(outcome.detail!)) this.race.saw('lapse believed');
      return outcome;
    },
    executions: {
      start: async (name, run) => {
        if (this.runs.has(name)) return false;
        this.runs.set(name, run);
        this.race.time.start(this.race.time.between(0, 2), () => this.execute(name));
        return true;
      },
      find: async (name) => this.runs.has(name) ? { running: !this.runs.get(name)!.done, claim: this.runs.get(name)! } : undefined,
      running: async () => [...this.runs].filter(([, { done }]) => !done).map(([name]) => name),
    },
    isOurs: async () => true,
    member: async (id) => (this.race.worker(id).group ? this.member(this.race.worker(id)) : undefined),
    waiting: async (claimed) => {
      const taken = await claimed();
      return this.race.workers.filter(({ id, action }) => action && !taken.has(id)).map(this.member);
    },
    note: () => {},
    record: () => {},
    drop: (_, reason) => {
      throw new Error(`The hook dropped an event. ${reason}`);
    },
  };
}
