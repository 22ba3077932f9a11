import type { Fact, SignalSettings } from '../../src/core/signal-settings';
import type { Send } from '../aws/light-client';

/** Holds a reader's state under a name, since bundle files share no module state. */
export class Store {
  private readonly values = new Map<string, unknown>();

  public get<Value>(name: string, create: () => Value): Value {
    return this.values.getOrInsertComputed(name, () => create()) as Value;
  }
}

export interface ReadContext {
  readonly groupName: string;
  /** Absent under a lifecycle hook. */
  readonly cause?: string;
  /** The start of the call, in milliseconds since the epoch. A reader reads no other date. */
  readonly now: number;
  /** Under a lifecycle hook, when the step began. What was measured earlier says nothing of the work in hand. */
  readonly since?: number;
  readonly send: Send;
  /** Absent under a lifecycle hook, which reads one instance. */
  zoneOf?(id: string): string | undefined;
  /** An instance's private address, where the caller knows it. That saves asking EC2. */
  addressOf?(id: string): string | undefined;
  /** How much of the call's time has gone, from 0 to 1. Absent under a lifecycle hook. */
  shareUsed?(): number;
  /** Fires when the call is over. `send` obeys it; anything else that a reader opens must too. */
  readonly abortSignal: AbortSignal;
  /** Lasts for one call: for what several signals, or several waves of one signal, have in common. */
  readonly call: Store;
  /** Lasts while the function is warm. What a reader keeps here must not grow with the number of calls. */
  readonly warm: Store;
  /** Notes, for the log, a failure that spoils only some facts. */
  failed(error: unknown): void;
}

export interface Reading {
  /** Most urgent first. */
  readonly ids: readonly string[];
  /** Whether the facts can hold an instance, and not only rank it. */
  readonly protects: boolean;
  /** No rule tells values above this apart, so for those a reader may give an estimate. Default: all must be exact. */
  readonly exactUpTo?: number;
  /** Nothing ranks by the facts, so exact values above `exactUpTo` are not worth a request, however few they are. */
  readonly onlyProtects?: boolean;
  /**
   * Gives a fact as soon as it is known, so that it counts even if time runs out.
   * A later fact for the same id replaces it. Ids that get none are unavailable.
   * A reader may also give what it comes across for other instances that `zoneOf` knows.
   */
  put(id: string, fact: Fact): void;
  /** Leaves ids for a later call, to spare a rate limit. They are "not examined", which is no failure. */
  skip(ids: readonly string[]): void;
}

/** Reads one signal. One call may use it several times, with other ids. Each `*.reader.ts` exports one as `read`. */
export type SignalReader<Settings extends SignalSettings>
  = (settings: Settings, reading: Reading, context: ReadContext) => Promise<void>;
