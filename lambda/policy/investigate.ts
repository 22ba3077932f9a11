import { decide, type Decision } from '../../src/core/decide';
import { mayReachMembers } from '../../src/core/members';
import type { PolicySettings, ProtectionSettings } from '../../src/core/policy-settings';
import { activeProtections, protectionCheck, signalsOf } from '../../src/core/protections';
import { idsByRelevance, totalAsked, type Request } from '../../src/core/request';
import type { SignalSettings } from '../../src/core/signal-settings';
import type { Situation } from '../../src/core/situation';
import { lightClient, type AwsConfig } from '../aws/light-client';
import { readSignal } from '../signals';
import { Store, type ReadContext, type SignalReader } from '../signals/reader';
import { FactReader } from './fact-reader';
import { GroupReader } from './group-reader';
import { Recollection } from './recollection';
import { TimeBox } from './time-box';

export interface InvestigateOptions {
  readonly aws: AwsConfig;
  /** How long reading may take. Deciding comes on top. */
  readonly budgetMs: number;
  /** What earlier calls left. Default: nothing. */
  readonly warm?: Store;
  /** Read every candidate's facts, as far as rate limits allow, and not only those that the answer needs. */
  readonly everyone?: boolean;
  /** Reads a signal in place of its adapter. */
  readonly source?: SignalReader<SignalSettings>;
}

export interface Findings {
  readonly situation: Situation;
  readonly decision: Decision;
  /** Why facts are unavailable, without repeats: `SIGNAL: ErrorName: message`, with no signal where it was the group. */
  readonly errors: string[];
}

/** Up to this many candidates, everything is read at once. Above it, ranking comes first and protections follow from the top down. */
const SMALL_FLEET = 1000;
const FIRST_WAVE = 100;
const WAVE_GROWTH = 10;
/** Shares of the time: when protections stop waiting for the ranking, and when a source counts as slow. */
const RANKING_SHARE = 0.6;
const SLOW_SHARE = 0.45;
const MAX_ERRORS = 10;

/** Reads what the decision needs, in the time given, and decides on what came. It changes nothing, and no request outlives it. */
export async function investigate(settings: PolicySettings, request: Request, options: InvestigateOptions): Promise<Findings> {
  const time = new TimeBox(options.budgetMs);
  try {
    return await new Investigation(settings, request, options, time).run();
  } finally {
    time.end();
  }
}

class Investigation {
  private readonly context: ReadContext;
  private readonly errors = new Set<string>();
  private readonly zones: Map<string, string>;
  private readonly readers: FactReader[];
  private readonly spot: FactReader;
  private readonly group: GroupReader;
  private readonly heldBefore: Recollection<true>;
  /** The protections that apply to this cause, now. */
  private readonly rules: ProtectionSettings[];
  private readonly examined = new Set<string>();
  private readonly rankings = new Set<Promise<unknown>>();

  constructor(
    private readonly settings: PolicySettings,
    private readonly request: Request,
    private readonly options: InvestigateOptions,
    private readonly time: TimeBox,
  ) {
    const { groupName, cause } = request;
    const { aws, warm = new Store(), source = readSignal } = options;
    const now = Date.now();
    this.zones = new Map(request.candidates.map(({ id, zone }) => [id, zone]));
    this.context = {
      groupName,
      cause,
      now,
      send: time.guard(lightClient(aws, time.signal)),
      zoneOf: (id) => this.zones.get(id),
      abortSignal: time.signal,
      call: new Store(),
      warm,
      failed: (error) => void (this.errors.size < MAX_ERRORS && !/AbortError/.test(String(error)) && this.errors.add(String(error).slice(0, 500))),
    };
    this.rules = activeProtections(settings, cause, now);
    const protecting = signalsOf(this.rules);
    this.readers = settings.signals.map((signal, place) => new FactReader(signal, protecting.includes(place), source, this.context));
    this.spot = new FactReader({ kind: 'spot' }, true, source, this.context);
    this.group = new GroupReader(this.context, settings.maxTerminating !== undefined);
    this.heldBefore = new Recollection(warm, `held ${cause} ${groupName}`, now);
  }

  public async run(): Promise<Findings> {
    const { settings, request, time } = this;
    const ids = idsByRelevance(request);
    const mayHold = this.rules.length > 0 || settings.maxTerminating !== undefined;
    // A window that holds everyone needs no facts, and metrics cost money.
    const isShut = this.rules.some((rule) => 'window' in rule && !rule.maxAge);
    let decision: Decision | undefined;

    if (this.options.everyone || (ids.length > 0 && totalAsked(request) > 0)) {
      if (mayHold) time.at(SLOW_SHARE, () => void this.checkTeardown());
      const members = settings.maxTerminating !== undefined || settings.weights === 'live' ? this.group.readMembers() : undefined;
      if (!isShut || this.options.everyone) this.rank(ids);
      const isSmall = this.options.everyone || (ids.length <= SMALL_FLEET && !isShut);
      await Promise.all([isSmall && time.wait(this.examine(ids)), time.wait(Promise.all([members, ...this.rankings]), RANKING_SHARE)]);

      const wasLate = this.rankings.size > 0 || (members !== undefined && !this.group.members);
      decision = await this.verify(!isShut);
      const stragglers = [members, ...this.rankings, mayHold && decision.short && this.checkTeardown()];
      if (wasLate || this.rankings.size > 0 || decision.short) {
        await time.wait(Promise.all(stragglers));
        decision = await this.verify(!isShut);
      }
    }

    const wasCutShort = time.isOver;
    [...this.readers, this.spot, this.group].forEach((reader) => reader.close());
    const situation = this.situation();
    if (!decision || wasCutShort) decision = decide(situation);
    this.rememberHolds(situation);
    return { situation, decision, errors: [...this.errors] };
  }

  /** Reads protections in growing waves, then the group's other members, until nothing unread could change the answer. */
  private async verify(reachMembers: boolean): Promise<Decision> {
    let size = Math.max(FIRST_WAVE, 2 * totalAsked(this.request), this.heldBefore.size);
    for (;; size *= WAVE_GROWTH) {
      const situation = this.situation();
      const decision = decide(situation);
      if (this.time.isOver) return decision;
      const wave = this.heldBefore.stalestFirst(decision.pending().filter((id) => !this.examined.has(id))).slice(0, size);
      if (wave.length > 0) {
        await this.time.wait(this.examine(wave));
      } else if (reachMembers && this.rules.length > 0 && decision.unplaced > 0 && mayReachMembers(situation) && !situation.members) {
        const members = this.group.readMembers();
        void this.checkTeardown();
        await this.time.wait(members);
        if (!this.group.members) return decision;
      } else {
        return decision;
      }
    }
  }

  private examine(ids: readonly string[]): Promise<unknown> {
    for (const id of ids) this.examined.add(id);
    const others = new Set(ids.filter((id) => !this.zones.has(id)));
    if (others.size > 0) {
      for (const { id, zone } of this.group.members!) if (others.has(id)) this.zones.set(id, zone);
    }
    const reads = this.readers.filter(({ protects }) => protects).map((reader) => reader.read(ids));
    this.rank([...others]);
    return Promise.all([...reads, this.spot.read([...others])]);
  }

  private rank(ids: readonly string[]): void {
    if (ids.length === 0) return;
    for (const place of new Set(this.settings.prefer.map(({ signal }) => signal))) {
      const ranking: Promise<unknown> = this.readRanks(this.readers[place], ids).then(() => this.rankings.delete(ranking));
      this.rankings.add(ranking);
    }
  }

  /** Where a call cannot read everyone, recent values stand in, unless they could release an instance. Metrics have a cache of their own. */
  private async readRanks(reader: FactReader, ids: readonly string[]): Promise<void> {
    const { signal, protects, facts } = reader;
    if (ids.length <= SMALL_FLEET || signal.kind === 'metric') return reader.read(ids);
    if (protects) return reader.read(this.heldBefore.stalestFirst(ids), { protects: false });

    const recent = new Recollection<number | 'missing'>(this.context.warm, `ranks ${JSON.stringify(signal)}`, this.context.now);
    recent.forEach((id, fact, secondsAgo) => facts.set(id, signal.kind === 'age' && fact !== 'missing' ? fact + secondsAgo : fact));
    await reader.read(recent.stalestFirst(ids), { onFact: (id, fact) => fact !== 'unavailable' && recent.set(id, fact) });
  }

  private async checkTeardown(): Promise<void> {
    await this.group.checkTeardown();
    // With the protections lifted there is nothing left to wait for.
    if (this.group.deleting) this.time.end();
  }

  private rememberHolds(situation: Situation): void {
    const holdOf = protectionCheck(situation);
    for (const id of this.examined) {
      const hold = holdOf(id);
      if (!hold) this.heldBefore.set(id, undefined);
      else if (hold.verdict === 'protected' && !hold.unread) this.heldBefore.set(id, true);
    }
  }

  private situation(): Situation {
    const { settings, request, heldBefore, context: { now }, group: { members, deleting } } = this;
    return { settings, request, now, members, deleting, heldBefore, facts: this.readers.map(({ facts }) => facts), spot: this.spot.facts };
  }
}
