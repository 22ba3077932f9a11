/** The reading loop: which facts to read, in which order, in the time that one call has. */
import { decide, type Decision } from '../../src/core/decide';
import { interleave } from '../../src/core/lists';
import { mayReachMembers } from '../../src/core/members';
import type { PolicySettings } from '../../src/core/policy-settings';
import { idsByRelevance, totalAsked, type Request } from '../../src/core/request';
import type { SignalSettings } from '../../src/core/signal-settings';
import type { Situation } from '../../src/core/situation';
import { lightClient, type AwsConfig, type Send } from '../aws/light-client';
import { readSignal } from '../signals';
import { Store, type SignalReader } from '../signals/reader';
import { Evidence, SMALL_FLEET } from './evidence';
import { CallMemory, type Leftover } from './memory';
import { TimeBox, type Clock } from './time-box';

export interface InvestigateOptions {
  /** How to reach AWS, or a client that does. */
  readonly aws: AwsConfig | Send;
  /** How long reading may take. Deciding comes on top. */
  readonly budgetMs: number;
  /** Measures the budget. Default: the system's. */
  readonly clock?: Clock;
  /** The date of the call, in milliseconds since the epoch. Default: now. */
  readonly now?: number;
  /** What earlier calls left. Default: nothing. */
  readonly warm?: Store;
  /** Read every candidate's facts, as far as rate limits allow, and not only those that the answer needs. */
  readonly everyone?: boolean;
  /** Reads every signal, in place of its own reader. */
  readonly read?: SignalReader<SignalSettings>;
}

export interface Findings {
  readonly situation: Situation;
  readonly decision: Decision;
  /** Why facts are unavailable, without repeats: `SIGNAL: ErrorName: message`, with no signal if it was the group. */
  readonly errors: string[];
}

const FIRST_WAVE = 100;
const WAVE_GROWTH = 10;
/** The share of the time after which protections stop waiting for the ranking. */
const RANKING_SHARE = 0.6;
/** The share of the time after which the call stops waiting to see whether it needs to check for a stack's deletion. */
const TEARDOWN_SHARE = 0.45;
const MAX_ERRORS = 10;

/** Reads what the decision needs, and decides on what came in time. It changes nothing, and no request outlives it. */
export async function investigate(
  settings: PolicySettings,
  request: Request,
  options: InvestigateOptions,
): Promise<Findings> {
  const { aws, now = Date.now(), warm = new Store(), read = readSignal, everyone = false } = options;
  const { groupName, cause } = request;
  const time = new TimeBox(options.budgetMs, options.clock);
  const errors = new Set<string>();
  try {
    const memory = new CallMemory(warm, `${cause} ${groupName}`, now);
    const evidence = new Evidence(settings, request, memory.turns, read, {
      groupName,
      cause,
      now,
      send: time.guard(typeof aws === 'function' ? aws : lightClient(aws, time.signal)),
      shareUsed: () => time.shareUsed,
      abortSignal: time.signal,
      call: new Store(),
      warm,
      failed: (error) => {
        if (errors.size < MAX_ERRORS && !String(error).includes('AbortError')) errors.add(String(error).slice(0, 500));
      },
    });

    const stages = new Stages(evidence, memory, time, everyone);
    if (everyone || (request.candidates.length > 0 && totalAsked(request) > 0)) {
      await stages.begin();
      await stages.verify();
      await stages.awaitTheRest();
      await stages.verify();
      stages.remember();
    }
    evidence.close();
    return { situation: evidence.situation(), decision: evidence.decision(), errors: [...errors] };
  } finally {
    time.end();
  }
}

/** The stages of one call, in the order in which they run. Each one ends at once if the time is up. */
class Stages {
  /** A window holds every instance. Then no fact can change the answer, and metrics cost money. */
  private readonly isShut: boolean;
  /** The rules can keep instances back, and a stack's deletion would lift them. */
  private readonly mayHold: boolean;
  /** The answer depends on the group's members, whatever the facts are. */
  private readonly alwaysReadsMembers: boolean;

  constructor(
    private readonly evidence: Evidence,
    private readonly memory: CallMemory,
    private readonly time: TimeBox,
    private readonly everyone: boolean,
  ) {
    const { rules, settings: { maxTerminating, weights } } = evidence;
    this.isShut = rules.some((rule) => 'window' in rule && !rule.maxAge);
    this.mayHold = rules.length > 0 || maxTerminating !== undefined;
    this.alwaysReadsMembers = maxTerminating !== undefined || weights === 'live';
  }

  /** Starts every read that is known to be needed, and gives the ranking its share of the time. */
  public async begin(): Promise<void> {
    const { evidence, time, memory: { leftover } } = this;
    const ids = idsByRelevance(evidence.request);
    if (leftover?.members) void evidence.group.readMembers();
    const members = this.alwaysReadsMembers && evidence.group.readMembers();
    if (this.mayHold) time.at(leftover ? 0 : TEARDOWN_SHARE, () => void this.checkTeardown());
    if (this.isShut && !this.everyone) return;

    // A large fleet is ranked first, so that only its best need to be examined.
    const isSmall = this.everyone || ids.length <= SMALL_FLEET;
    const first = new Set([...this.unfinished(leftover), ...(isSmall ? this.memory.turns.stalestFirst(ids) : [])]);
    const examined = evidence.examine([...first]);
    evidence.rank(ids);
    await Promise.all([time.wait(examined), time.wait(Promise.all([members, evidence.ranked()]), RANKING_SHARE)]);
  }

  /** Examines the best instances in growing waves, then other members, until nothing unread can change the answer. */
  public async verify(): Promise<void> {
    const { evidence, time } = this;
    let size = Math.max(FIRST_WAVE, 2 * totalAsked(evidence.request), this.memory.turns.size);
    while (!time.isOver) {
      evidence.locate(evidence.group.members ?? []);
      const wave = this.inTurn(evidence.decision().pending().filter((id) => !evidence.examined.has(id))).slice(0, size);
      if (wave.length > 0) {
        await time.wait(evidence.examine(wave));
        size *= WAVE_GROWTH;
      } else if (this.needsOtherMembers && !evidence.group.members) {
        const members = evidence.group.readMembers();
        void this.checkTeardown();
        await time.wait(members);
        if (!evidence.group.members) return;
      } else {
        return;
      }
    }
  }

  /** Gives the remaining time to reads that are late and could still change the answer. */
  public async awaitTheRest(): Promise<void> {
    const { evidence, time } = this;
    await time.wait(Promise.all([
      evidence.ranked(),
      this.alwaysReadsMembers && evidence.group.readMembers(),
      this.mayHold && !time.isOver && evidence.decision().short && this.checkTeardown(),
    ]));
  }

  /** Leaves the next call what it needs to go on from here. */
  public remember(): void {
    const { evidence, memory } = this;
    const decision = evidence.decision();
    const members = this.needsOtherMembers ? evidence.group.members ?? memory.leftover?.members ?? [] : undefined;
    memory.leave(decision.chosen.length > 0 ? undefined : { pending: decision.pending(), members });
    evidence.recordTurns(decision.chosen.length > 0);
  }

  /**
   * What the last call left unread, followed by all else that could matter. Reading it at once, and beside the group,
   * is what gets an answer from a service so slow that a call has no time for one request after another.
   */
  private unfinished(leftover: Leftover | undefined): string[] {
    if (!leftover || (leftover.pending.length === 0 && !leftover.members)) return [];
    const { evidence } = this;
    evidence.locate(leftover.members ?? []);
    const mayMatter = new Set(decide({ ...evidence.situation(), members: leftover.members }).pending());
    return this.inTurn([...new Set([...leftover.pending.filter((id) => mayMatter.has(id)), ...mayMatter])]);
  }

  /** In each zone, those that have waited longest come first. The zones alternate, so that none can starve another. */
  private inTurn(ids: readonly string[]): string[] {
    const byZone = Map.groupBy(ids, (id) => this.evidence.zones.get(id));
    return interleave([...byZone.values()].map((inZone) => this.memory.turns.stalestFirst(inZone)));
  }

  private get needsOtherMembers(): boolean {
    const { evidence } = this;
    return !this.isShut && evidence.rules.length > 0 && mayReachMembers(evidence) && evidence.decision().unplaced > 0;
  }

  private async checkTeardown(): Promise<void> {
    await this.evidence.group.checkTeardown();
    // With the protections lifted there is nothing left to wait for.
    if (this.evidence.group.deleting) this.time.end();
  }
}
