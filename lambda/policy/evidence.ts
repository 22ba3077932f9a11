import { decide, type Decision } from '../../src/core/decide';
import type { PolicySettings, ProtectionSettings } from '../../src/core/policy-settings';
import { activeProtections, highestLimit, isCertain, protectionCheck, signalsOf } from '../../src/core/protections';
import type { Request } from '../../src/core/request';
import type { SignalSettings } from '../../src/core/signal-settings';
import type { Member, Situation } from '../../src/core/situation';
import type { ReadContext, SignalReader } from '../signals/reader';
import { FactReader } from './fact-reader';
import { GroupReader } from './group-reader';
import { RecentValues } from './memory';

/** One call can read everything about this many instances. */
export const SMALL_FLEET = 1000;

/** The facts that one call has gathered so far, and the decision that follows from them. */
export class Evidence {
  /** The rules of `protect` and `avoid` that apply to this cause, now. */
  public readonly rules: ProtectionSettings[];
  public readonly group: GroupReader;
  /** The instances whose protections have been asked for. */
  public readonly examined = new Set<string>();
  /** The zone of each candidate, and of each other member that this call knows of. */
  public readonly zones: Map<string, string>;
  private readonly context: ReadContext;
  private readonly offered: ReadonlySet<string>;
  private readonly readers: FactReader[];
  /** Reads the purchase option of members that were not offered. */
  private readonly spot: FactReader;
  private readonly rankings: Array<Promise<void>> = [];
  private decided?: { decision: Decision; changes: number };

  /** @param turns the instances that earlier calls have read, and whether a rule held each */
  constructor(
    public readonly settings: PolicySettings,
    public readonly request: Request,
    private readonly turns: RecentValues<boolean>,
    read: SignalReader<SignalSettings>,
    context: ReadContext,
  ) {
    this.zones = new Map(request.candidates.map(({ id, zone }) => [id, zone]));
    this.offered = new Set(this.zones.keys());
    this.context = { ...context, zoneOf: (id) => this.zones.get(id) };
    this.rules = activeProtections(settings, request.cause, context.now);
    const protecting = signalsOf(this.rules);
    const ranking = settings.prefer.map(({ signal }) => signal);
    this.readers = settings.signals.map((signal, place) => {
      const precision = { exactUpTo: highestLimit(this.rules, place), onlyProtects: !ranking.includes(place) };
      return new FactReader(signal, protecting.includes(place), read, this.context, precision);
    });
    this.spot = new FactReader({ kind: 'spot' }, true, read, this.context);
    this.group = new GroupReader(this.context, settings.maxTerminating !== undefined);
  }

  /** Notes where members are, so that those that were not offered can be examined. */
  public locate(members: readonly Member[]): void {
    for (const { id, zone } of members) if (!this.offered.has(id)) this.zones.set(id, zone);
  }

  /** Reads the signals that protect. For members that were not offered, it also reads rank and purchase option. */
  public async examine(ids: readonly string[]): Promise<void> {
    for (const id of ids) this.examined.add(id);
    const others = ids.filter((id) => !this.offered.has(id));
    const reads = this.readers.filter(({ protects }) => protects).map((reader) => reader.read(ids));
    reads.push(this.spot.read(others));
    this.rank(others);
    await Promise.all(reads);
  }

  /** Starts to read the signals that rank. */
  public rank(ids: readonly string[]): void {
    const places = new Set(ids.length > 0 ? this.settings.prefer.map(({ signal }) => signal) : []);
    for (const place of places) this.rankings.push(this.readRanks(this.readers[place], ids));
  }

  /** Resolves when all that `rank` has started is over. */
  public ranked(): Promise<unknown> {
    return Promise.all(this.rankings);
  }

  public situation(): Situation {
    const { settings, request, readers, spot, group: { members, deleting } } = this;
    return {
      settings,
      request,
      now: this.context.now,
      facts: readers.map(({ facts }) => facts),
      spot: spot.facts,
      members,
      deleting,
      heldBefore: { has: this.wasHeld },
      readsInTurns: this.readsInTurns,
    };
  }

  /** Deciding takes a while on a large fleet, so it is done again only if something has changed. */
  public decision(): Decision {
    const parts = [...this.readers, this.spot, this.group];
    const changes = parts.reduce((sum, part) => sum + part.changes, Number(this.readsInTurns));
    if (this.decided?.changes !== changes) this.decided = { decision: decide(this.situation()), changes };
    return this.decided.decision;
  }

  /**
   * Notes whose turn it has been, so that the next call starts with the others.
   * After a call that named somebody, the instances that may go keep their place: they are the likeliest next answer.
   */
  public recordTurns(namedSomebody: boolean): void {
    const { turns } = this;
    turns.renew(this.request.candidates);
    turns.renew(this.group.members ?? []);
    const holdOf = protectionCheck(this.situation());
    const read = new Set(this.examined);
    for (const { protects, facts } of this.readers) if (protects) for (const id of facts.keys()) read.add(id);
    for (const id of read) {
      const hold = holdOf(id);
      if (hold?.unread) continue;
      if (hold) turns.set(id, isCertain(hold) || this.wasHeld(id));
      else if (namedSomebody) turns.delete(id);
      else turns.set(id, false);
    }
  }

  /** Ends the reading. What has not come by now is unavailable. */
  public close(): void {
    for (const reader of [...this.readers, this.spot]) reader.close(this.wasHeld);
    this.group.close();
  }

  private readonly wasHeld = (id: string) => this.turns.get(id) === true;

  private get readsInTurns(): boolean {
    return this.examined.size > SMALL_FLEET || this.readers.some(({ protects, hasSkipped }) => protects && hasSkipped);
  }

  /** On a large fleet, values from recent calls rank the instances that this call does not get to. */
  private async readRanks(reader: FactReader, ids: readonly string[]): Promise<void> {
    const { signal, protects, facts } = reader;
    // Metrics have a cache of their own.
    if (ids.length <= SMALL_FLEET || signal.kind === 'metric') return reader.read(ids);
    // An old value of a signal that also protects could release an instance.
    if (protects) return reader.read(this.turns.stalestFirst(ids), { protects: false });

    const { warm, now } = this.context;
    const recent = new RecentValues<number | 'missing'>(warm, `ranks ${JSON.stringify(signal)}`, now);
    recent.forEach((id, fact, secondsAgo) => {
      facts.set(id, signal.kind === 'age' && fact !== 'missing' ? fact + secondsAgo : fact);
    });
    reader.changes++;
    await reader.read(recent.stalestFirst(ids), {
      onFact: (id, fact) => fact !== 'unavailable' && recent.set(id, fact),
    });
  }
}
