/** The drain hook's real `awaitLeases` step on one machine, without the hook around it. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Send } from '../../lambda/aws/light-client';
import { awaitLeases, type LapseWatch } from '../../lambda/leases/drain';
import { LeaseTable } from '../../lambda/leases/table';
import type { StepContext, StepOutcome } from '../../lambda/steps/step';
import { parseItem, type LeaseItem } from '../../src/core/lease-item';
import type { Account } from '../stand-in/account';
import { dynalite, KEY_PREFIX } from '../stand-in/dynamodb';
import { TABLE, type Machine } from './machine';

export class Drain {
  private readonly table: LeaseTable;
  private watch?: LapseWatch;

  /** The drain goes straight to the account's table, so the stand-in's calls and faults are the machine's alone. */
  constructor(account: Account, private readonly machine: Machine, table = TABLE) {
    const send: Send = ({ headers, body }) =>
      dynalite(account, headers['x-amz-target'].split('.')[1], JSON.parse(body));
    this.table = new LeaseTable({ table, keyPrefix: KEY_PREFIX }, send);
  }

  /**
   * One look, which sets the cordon.
   * Metadata says from then on that the instance is leaving, unless it says so already.
   */
  public async look(now = Date.now()): Promise<StepOutcome<LapseWatch>> {
    const { id, metadata } = this.machine;
    if (metadata.targetState === 'InService' && !metadata.spotNotice) metadata.targetState = 'Terminated';
    const context = { now, runId: 'drain', action: { instanceId: id }, errorsInARow: 0 } as StepContext;
    const outcome = await awaitLeases(
      (cordon, closed) => this.table.setCordon(id, cordon, closed),
      this.watch,
      context,
    );
    if (outcome.status === 'waiting') this.watch = outcome.state;
    return outcome;
  }

  /** Looks until the instance may go, in real time. Gives each look's detail. */
  public async untilReleased(): Promise<string[]> {
    const details: string[] = [];
    for (;; await sleep(250)) {
      const { status, detail } = await this.look();
      details.push(detail!);
      if (status === 'done') return details;
    }
  }

  /** Brings the instance back into service, as the keeper would. */
  public async lift(): Promise<void> {
    Object.assign(this.machine.metadata, { targetState: 'InService', spotNotice: false });
    await this.table.liftCordon(this.machine.id, (await this.item()).cordon!, Math.floor(Date.now() / 1000));
  }

  public async item(): Promise<LeaseItem> {
    return parseItem(await this.table.get(this.machine.id) ?? {});
  }
}
