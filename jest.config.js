const ES_MODULES = [
  'ansi-regex',
  'commander',
  'fast-check',
  'get-east-asian-width',
  'is-network-error',
  'p-limit',
  'p-map',
  'p-retry',
  'shlex',
  'string-width',
  'strip-ansi',
  'yocto-queue',
];

const shared = {
  transform: {
    '\\.[jt]s$': [
      '@swc/jest',
      { jsc: { target: 'es2022', transform: { useDefineForClassFields: false } }, module: { type: 'commonjs' } },
    ],
  },
  // Only our sources and the packages that ship as ES modules alone need compiling.
  transformIgnorePatterns: [
    `/node_modules/(?!(${ES_MODULES.join('|')}|@aws-sdk/client-[a-z0-9-]+/dist-es)/)`,
    '/assets/',
    '/asset\\.[0-9a-f]+/',
  ],
  moduleNameMapper: { '^cdk-scale-in$': '<rootDir>/src/index.ts' },
  // A global is slow to look up in Jest's sandbox, and the property tests do that millions of times.
  sandboxInjectedGlobals: ['Array', 'Infinity', 'JSON', 'Math', 'Number', 'Object', 'String'],
  roots: ['<rootDir>/test'],
  setupFiles: ['<rootDir>/test/support/loopback.ts'],
  setupFilesAfterEnv: ['<rootDir>/test/support/short-stacks.ts'],
};

module.exports = {
  testTimeout: 60_000,
  globalSetup: '<rootDir>/test/support/temporary-folder.js',
  // By default Jest leaves one core idle, which is half of a small machine.
  maxWorkers: '100%',
  workerIdleMemoryLimit: '2GB',
  projects: [
    {
      ...shared,
      displayName: 'node',
      testMatch: ['**/*.test.ts'],
      testPathIgnorePatterns: ['\\.(tools|deploy)\\.test\\.ts$'],
    },
    // These need programs other than Node: moto, the AWS CLI, ShellCheck.
    { ...shared, displayName: 'tools', testMatch: ['**/*.tools.test.ts'] },
    // These deploy stacks to an emulator of AWS with the real CDK CLI.
    { ...shared, displayName: 'deploy', testMatch: ['**/*.deploy.test.ts'] },
  ],
};
