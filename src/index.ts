export * from './hooks';
export * from './signals';
