export * from './hooks';
export * from './policy';
export * from './signals';
