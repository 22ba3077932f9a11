import { setTimeout as sleep } from 'node:timers/promises';
import type { Send } from '../../lambda/aws/light-client';
import { FactReader } from '../../lambda/policy/fact-reader';
import { TimeBox } from '../../lambda/policy/time-box';
import { readSignal } from '../../lambda/signals';
import { Store, type ReadContext, type SignalReader } from '../../lambda/signals/reader';
import type { PolicySettings } from '../../src/core/policy-settings';
import { activeProtections, highestLimit } from '../../src/core/protections';
import { describeSignal, type Fact, type SignalSettings } from '../../src/core/signal-settings';
import { CALL_LIMIT_MS, TELL_EVERY_MS } from '../aws/patience';
import type { Session } from '../aws/session';
import { counted, printLines } from '../terminal';

/** EC2 and ECS each give an account 20 reads a second, and the live policy function needs some of them. */
const READS_PER_SECOND = 15;
const RATIONED = ['ec2', 'ecs'];
/** A very large ECS cluster could take hours at that pace. */
const SURVEY_BUDGET_MS = 90_000;
/** Readers spend their first rounds on listing, so the pace of those says little. */
const ROUNDS_BEFORE_FORECAST = 3;

export interface SurveyScope extends Required<Pick<ReadContext, 'groupName' | 'cause' | 'zoneOf'>> {
  /** Absent if the group has no rules. */
  readonly settings?: PolicySettings;
}

/**
 * Facts about a whole group, through the policy function's own readers, each read once.
 * The function has 1.5 s and leaves the rest of a large fleet to its next calls; a survey goes on, round after round.
 */
export class Survey {
  /** Why facts are unavailable: one entry for each cause, with the signals that it spoilt. */
  public readonly failures = new Map<string, Set<string>>();
  /** Where a reader keeps its place from one round to the next. */
  private readonly warm = new Store();
  private readonly facts = new Map<string, Map<string, Fact>>();
  private deadline = performance.now() + SURVEY_BUDGET_MS;
  private nextRoundAt = 0;
  private toldAt = performance.now();

  constructor(public readonly session: Session, private readonly scope: SurveyScope) {}

  /** What has been read of a signal so far. */
  public factsOf(signal: SignalSettings): Map<string, Fact> {
    const key = JSON.stringify(signal);
    return this.facts.getOrInsertComputed(key, () => new Map());
  }

  /** Tells whether it got to everyone. Once it is clear that time will not suffice, each read gets a single round. */
  public async read(signals: readonly SignalSettings[], ids: readonly string[]): Promise<boolean> {
    const start = performance.now();
    let atFirst: number | undefined;
    for (let rounds = 0; ; rounds++) {
      const readings = signals.map((signal) => {
        const known = this.factsOf(signal);
        return { signal, ids: ids.filter((id) => !known.has(id)) };
      }).filter((reading) => reading.ids.length > 0);
      if (readings.length === 0) return true;

      const left = Math.max(...readings.map((reading) => reading.ids.length));
      atFirst ??= left;
      const forecast = start + (Math.max(this.nextRoundAt, performance.now()) - start) * atFirst / (atFirst - left);
      if (rounds >= ROUNDS_BEFORE_FORECAST && forecast > this.deadline) this.deadline = 0;
      if (rounds > 0 && performance.now() > this.deadline) return false;
      if (rounds > 0) this.tellProgress(left);
      const isPaced = rounds > 0 || performance.now() > this.deadline;
      if (isPaced) await sleep(Math.max(0, this.nextRoundAt - performance.now()));
      await this.round(readings);
    }
  }

  /** For `investigate`, so that the decision rests on the very facts that are shown. */
  public readonly reader: SignalReader<SignalSettings> = async (signal, { ids, put, skip }) => {
    await this.read([signal], ids);
    const facts = this.factsOf(signal);
    for (const id of ids) if (facts.has(id)) put(id, facts.get(id)!);
    skip(ids.filter((id) => !facts.has(id)));
  };

  private async round(readings: ReadonlyArray<{ signal: SignalSettings; ids: string[] }>): Promise<void> {
    const time = new TimeBox(CALL_LIMIT_MS);
    const guarded = time.guard(this.session.sendForReaders(time.signal));
    this.nextRoundAt = Math.max(this.nextRoundAt, performance.now());
    const send: Send = (call) => {
      if (RATIONED.includes(call.service.signingName)) this.nextRoundAt += 1000 / READS_PER_SECOND;
      return guarded(call);
    };
    const { scope: { settings, ...about }, warm } = this;
    const now = Date.now();
    const shareUsed = () => time.shareUsed;
    const context = { ...about, now, send, shareUsed, abortSignal: time.signal, call: new Store(), warm };

    // As in the function, a reader spends its requests on the values that the rules can tell apart.
    const rules = settings ? activeProtections(settings, about.cause, now) : [];
    const readers = readings.map(({ signal }) => {
      const place = settings?.signals.indexOf(signal) ?? -1;
      const ranks = settings?.prefer.some((preference) => preference.signal === place);
      const failed = (error: unknown) => this.failed(signal, String(error));
      const exactUpTo = highestLimit(rules, place);
      return new FactReader(signal, !ranks, readSignal, { ...context, failed }, { exactUpTo });
    });
    await time.wait(Promise.all(readers.map((reader, n) => reader.read(readings[n].ids))));
    for (const reader of readers) {
      reader.close();
      const known = this.factsOf(reader.signal);
      reader.facts.forEach((fact, id) => known.set(id, fact));
    }
    time.end();
  }

  private tellProgress(left: number): void {
    if (performance.now() - this.toldAt < TELL_EVERY_MS) return;
    this.toldAt = performance.now();
    printLines([`Still reading, within AWS's rate limits: ${counted(left, 'instance')} to go.`], process.stderr);
  }

  private failed(signal: SignalSettings, text: string): void {
    if (text.includes('AbortError')) return;
    const name = describeSignal(signal);
    const cause = text.slice(name.length + 2).replace(/^\w+: /, '')
      .replace(/^no answer in time.*/, '$&. Check the network, and try again.');
    this.failures.getOrInsert(cause, new Set()).add(name);
  }
}
