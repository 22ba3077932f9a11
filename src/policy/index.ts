export { CustomTerminationPolicy } from './custom-termination-policy';
export { Preference } from './preference';
export { ZoneBalance, type CustomTerminationPolicyProps } from './props';
export { Protection } from './protection';
export { TerminationCause, type ProtectionOptions, type TaggedOptions } from './protection-options';
export { Weekday, type WeeklyWindow } from './weekly-window';
