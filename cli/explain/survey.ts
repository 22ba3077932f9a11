import { setTimeout as sleep } from 'node:timers/promises';
import { lightClient, type AwsConfig, type Send } from '../../lambda/aws/light-client';
import { FactReader } from '../../lambda/policy/fact-reader';
import { TimeBox } from '../../lambda/policy/time-box';
import { readSignal } from '../../lambda/signals';
import { Store, type ReadContext, type SignalReader } from '../../lambda/signals/reader';
import { describeSignal, type Fact, type SignalSettings } from '../../src/core/signal-settings';
import { actionOf, AwsFailure } from '../aws/failure';
import { CALL_LIMIT_MS, type Patience } from '../aws/patience';

/** EC2 and ECS each give an account 20 reads a second, and the live policy function needs some of them. */
const READS_PER_SECOND = 15;
const RATIONED = ['ec2', 'ecs'];
/** A very large ECS cluster could take hours at that pace. */
const SURVEY_BUDGET_MS = 90_000;
/** Readers spend their first rounds on listing, so the pace of those says little. */
const ROUNDS_BEFORE_FORECAST = 3;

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

  constructor(
    public readonly aws: AwsConfig,
    private readonly patience: Patience,
    private readonly about: Pick<ReadContext, 'groupName' | 'cause' | 'zoneOf'>,
    private readonly onRound: (left: number) => void,
  ) {}

  /** What has been read of a signal so far. */
  public factsOf(signal: SignalSettings): Map<string, Fact> {
    const key = JSON.stringify(signal);
    return this.facts.get(key) ?? this.facts.set(key, new Map()).get(key)!;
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
      if (rounds > 0) this.onRound(left);
      const isPaced = rounds > 0 || performance.now() > this.deadline;
      if (isPaced) await sleep(Math.max(0, this.nextRoundAt - performance.now()));
      await this.round(readings);
    }
  }

  /** For `investigate`, so that the decision rests on the very facts that are shown. */
  public readonly source: SignalReader<SignalSettings> = async (signal, { ids, put, skip }) => {
    await this.read([signal], ids);
    const facts = this.factsOf(signal);
    for (const id of ids) if (facts.has(id)) put(id, facts.get(id)!);
    skip(ids.filter((id) => !facts.has(id)));
  };

  private async round(readings: ReadonlyArray<{ signal: SignalSettings; ids: string[] }>): Promise<void> {
    const time = new TimeBox(CALL_LIMIT_MS);
    const guarded = time.guard(lightClient(this.aws, time.signal));
    this.nextRoundAt = Math.max(this.nextRoundAt, performance.now());
    const send: Send = (call) => {
      if (RATIONED.includes(call.service.signingName)) this.nextRoundAt += 1000 / READS_PER_SECOND;
      return this.patience.waitFor(actionOf(call), () => guarded(call)).catch((error: Error) => {
        // The readers tell errors apart by name, so only the message changes.
        if (error.name !== 'AbortError') error.message = new AwsFailure(error, actionOf(call)).message;
        throw error;
      });
    };
    const { about, warm } = this;
    const context = { ...about, now: Date.now(), send, abortSignal: time.signal, call: new Store(), warm };

    const readers = readings.map(({ signal }) =>
      new FactReader(signal, true, readSignal, { ...context, failed: (error) => this.failed(signal, String(error)) }));
    await time.wait(Promise.all(readers.map((reader, n) => reader.read(readings[n].ids))));
    for (const reader of readers) {
      reader.close();
      const known = this.factsOf(reader.signal);
      reader.facts.forEach((fact, id) => known.set(id, fact));
    }
    time.end();
  }

  private failed(signal: SignalSettings, text: string): void {
    if (text.includes('AbortError')) return;
    const name = describeSignal(signal);
    const cause = text.slice(name.length + 2).replace(/^\w+: /, '')
      .replace(/^no answer in time.*/, '$&. Check the network, and try again.');
    this.failures.set(cause, (this.failures.get(cause) ?? new Set<string>()).add(name));
  }
}
