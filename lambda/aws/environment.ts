import type { AwsConfig } from './light-client';

/** What Lambda puts in a function's environment, and the SDK's variables for endpoints and retries. */
export function configFromEnvironment(): AwsConfig {
  const { AWS_REGION = '', AWS_ENDPOINT_URL, AWS_USE_FIPS_ENDPOINT, AWS_USE_DUALSTACK_ENDPOINT } = process.env;
  const { AWS_ACCESS_KEY_ID: accessKeyId = '', AWS_SECRET_ACCESS_KEY: secretAccessKey = '' } = process.env;
  return {
    region: AWS_REGION,
    credentials: async () => ({ accessKeyId, secretAccessKey, sessionToken: process.env.AWS_SESSION_TOKEN }),
    endpoint: AWS_ENDPOINT_URL,
    useFips: AWS_USE_FIPS_ENDPOINT === 'true',
    useDualStack: AWS_USE_DUALSTACK_ENDPOINT === 'true',
    maxAttempts: Number(process.env.AWS_MAX_ATTEMPTS) || undefined,
  };
}
