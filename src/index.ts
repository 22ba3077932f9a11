export * from './hooks';
export * from './leases';
export * from './policy';
export * from './signals';
