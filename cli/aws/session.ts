/** Where and as whom a command talks to AWS. */
import { AutoScalingClient } from '@aws-sdk/client-auto-scaling';
import { resolveEndpointConfig } from '@smithy/core/endpoints';
import type { AwsCredentialIdentityProvider, MiddlewareStack } from '@smithy/types';
import { join } from 'shlex';
import type { AwsConfig } from '../../lambda/aws/light-client';
import { CliError, EXIT } from '../errors';
import { AwsFailure } from './failure';

export interface SessionOptions {
  readonly profile?: string;
  readonly region?: string;
}

const ignore = () => {};
const COMMON = {
  // The SDK would otherwise wait for ever on a network that drops packets.
  requestHandler: { connectionTimeout: 5000, socketTimeout: 20_000 },
  logger: { debug: ignore, info: ignore, warn: ignore, error: ignore },
};

type ClientConfig = typeof COMMON & { region: string; credentials: AwsCredentialIdentityProvider; maxAttempts?: number };

export class Session {
  /** Finds the region and the credentials first, so that their absence is told once and plainly. */
  public static async open(options: SessionOptions): Promise<Session> {
    // The SDK is bundled, so its notice about Node's version is nothing that a user can act on.
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
    const { profile } = options;
    // A client's `profile` does not reach all of its settings: the endpoint would be the default profile's.
    if (profile) process.env.AWS_PROFILE = profile;
    // The AWS CLI reads AWS_DEFAULT_REGION, and the SDK does not.
    const given = options.region || process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION || undefined;
    if (given && !/^[a-z]+(-[a-z]+)+-\d+$/.test(given)) throw new CliError(`"${given}" is not the name of a region`, 'Give one such as us-east-1 with --region');

    const { config } = new AutoScalingClient({ ...COMMON, region: given });
    const ofProfile = process.env.AWS_PROFILE ? ` for profile "${process.env.AWS_PROFILE}"` : '';
    const region = await config.region().catch(() => {
      throw new CliError(`No AWS region is set${ofProfile}`, 'Give --region, or set AWS_REGION');
    });
    await config.credentials().catch(({ message }: Error) => {
      const cause = `No AWS credentials${ofProfile} (${message.split('\n')[0]})`;
      throw new CliError(cause, 'Sign in with "aws login" or "aws sso login", choose a --profile, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY', EXIT.unreadable);
    });
    return new Session(region, config.credentials, profile);
  }

  public readonly autoScaling: AutoScalingClient;

  private constructor(public readonly region: string, public readonly credentials: AwsCredentialIdentityProvider, private readonly profile?: string) {
    this.autoScaling = this.client(AutoScalingClient, 'autoscaling');
  }

  /** A stock client whose calls fail with an `AwsFailure` that names the IAM action. */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any
  public client<Client extends { middlewareStack: MiddlewareStack<any, any> }>(
    Class: new (config: ClientConfig) => Client,
    iamPrefix: string,
    maxAttempts?: number,
  ): Client {
    const client = new Class({ ...COMMON, region: this.region, credentials: this.credentials, maxAttempts });
    client.middlewareStack.add((next, { commandName = '' }) => (args) => next(args).catch((error) => {
      throw new AwsFailure(error, `${iamPrefix}:${commandName.replace(/Command$/, '').replace(/^Invoke$/, 'InvokeFunction')}`);
    }), { step: 'initialize', priority: 'high' });
    return client;
  }

  /** The same place and identity, for the policy function's own code. */
  public async lightConfig(): Promise<AwsConfig> {
    const { region, credentials, autoScaling: { config } } = this;
    const { urlParser, endpointProvider } = config;
    // The endpoint that is set for all services, since no service has this id.
    const endpoint = await resolveEndpointConfig({ urlParser, endpointProvider, serviceId: 'every service' }).serviceConfiguredEndpoint!();
    return { region, credentials, endpoint, useFips: await config.useFipsEndpoint(), useDualStack: await config.useDualstackEndpoint() };
  }

  /** A command to paste into a POSIX shell, for the same region and profile. */
  public command(...words: string[]): string {
    return join([...words, '--region', this.region, ...(this.profile ? ['--profile', this.profile] : [])]);
  }
}
