/**
 * Keeps everything that the tests, the demo and the benchmarks start away from AWS.
 * Port 9 refuses, until a stand-in takes its place.
 */
export const REGION = 'us-east-1';
export const ACCOUNT = '111122223333';

export const LOOPBACK_ENV = {
  AWS_ENDPOINT_URL: 'http://127.0.0.1:9',
  AWS_REGION: REGION,
  AWS_ACCESS_KEY_ID: 'dummy',
  AWS_SECRET_ACCESS_KEY: 'dummy',
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_EC2_METADATA_SERVICE_ENDPOINT: 'http://127.0.0.1:9',
  AWS_CONFIG_FILE: '/dev/null',
  AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
  CDK_DISABLE_CLI_TELEMETRY: 'true',
  CDK_NOTICES: 'false',
};

for (const name of Object.keys(process.env)) if (name.startsWith('AWS_')) delete process.env[name];
Object.assign(process.env, LOOPBACK_ENV);
