export * from './hooks';
export * from './leases';
export * from './monitoring';
export * from './policy';
export * from './signals';
export * from './testing';
