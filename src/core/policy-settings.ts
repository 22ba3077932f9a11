import type { SignalSettings } from './signal-settings';
import type { WindowSettings } from './window';

/** A policy as plain data. Rules name signals by their place in `signals`, so that each is read once. */
export interface PolicySettings {
  readonly signals: readonly SignalSettings[];
  readonly protect: readonly ProtectionSettings[];
  /** Who goes last: these protect too, unless that would leave nobody to choose. */
  readonly avoid?: readonly ProtectionSettings[];
  readonly prefer: readonly PreferenceSettings[];
  readonly strictZones?: boolean;
  readonly maxTerminating?: number;
  readonly dryRun?: boolean;
  /** Weight by instance type, or `live` where only the running group knows them. */
  readonly weights?: Readonly<Record<string, number>> | 'live';
}

export interface PreferenceSettings {
  readonly order: 'lowest' | 'highest';
  readonly signal: number;
}

export interface ProtectionScope {
  /** Absent means every cause. */
  readonly causes?: readonly string[];
  /** An instance older than `seconds`, by the age signal at `signal`, is not held. */
  readonly maxAge?: { readonly signal: number; readonly seconds: number };
}

export interface ThresholdTest {
  readonly test: 'above' | 'below';
  readonly signal: number;
  readonly limit: number;
}

export interface WindowTest {
  readonly test: 'during' | 'outside';
  readonly window: WindowSettings;
}

export type ProtectionSettings = ProtectionScope & (ThresholdTest | WindowTest);
