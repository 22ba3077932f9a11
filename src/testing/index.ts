export { PolicyTester } from './policy-tester';
export * from './props';
