/** Where and as whom a command talks to AWS. */
import { AutoScalingClient } from '@aws-sdk/client-auto-scaling';
import { resolveEndpointConfig } from '@smithy/core/endpoints';
import type { AwsCredentialIdentityProvider } from '@smithy/types';
import { join } from 'shlex';
import { lightClient, type AwsConfig, type Send } from '../../lambda/aws/light-client';
import { CliError, EXIT } from '../errors';
import { once } from '../once';
import { actionOf, AwsFailure } from './failure';
import { Patience } from './patience';

export interface SessionOptions {
  readonly profile?: string;
  readonly region?: string;
}

const ignore = () => {};
const COMMON = {
  requestHandler: { connectionTimeout: 5000 },
  logger: { debug: ignore, info: ignore, warn: ignore, error: ignore },
};

type ClientConfig = typeof COMMON & {
  region: string;
  credentials: AwsCredentialIdentityProvider;
  maxAttempts?: number;
};

interface StockClient {
  // eslint-disable-next-line @typescript-eslint/no-explicit-any
  send(command: any, options: { abortSignal: AbortSignal }): Promise<unknown>;
}

export class Session {
  /** Finds the region and the credentials first, so that their absence is told once and plainly. */
  public static async open(options: SessionOptions): Promise<Session> {
    const { profile } = options;
    // A client's `profile` does not reach all of its settings: the endpoint would be the default profile's.
    if (profile) process.env.AWS_PROFILE = profile;
    // The AWS CLI reads AWS_DEFAULT_REGION, and the SDK does not.
    const given = options.region || process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION || undefined;
    if (given && !/^[a-z]+(-[a-z]+)+-\d+$/.test(given)) {
      throw new CliError(`"${given}" is not the name of a region`, 'Give one such as us-east-1 with --region');
    }

    const { config } = new AutoScalingClient({ ...COMMON, region: given });
    const ofProfile = process.env.AWS_PROFILE ? ` for profile "${process.env.AWS_PROFILE}"` : '';
    const region = await config.region().catch(() => {
      throw new CliError(`No AWS region is set${ofProfile}`, 'Give --region, or set AWS_REGION');
    });
    await config.credentials().catch(({ message }: Error) => {
      throw new CliError(
        `No AWS credentials${ofProfile} (${message.split('\n')[0]})`,
        'Sign in with "aws login" or "aws sso login", choose a --profile, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY',
        EXIT.unreadable,
      );
    });
    return new Session(region, config.credentials, profile);
  }

  public readonly autoScaling: AutoScalingClient;
  private readonly patience = new Patience();

  /** The same place and identity, for the code that the functions run. */
  private readonly lightConfig = once(async (): Promise<AwsConfig> => {
    const { region, credentials, autoScaling: { config } } = this;
    const { urlParser, endpointProvider } = config;
    // No service has this id, so the answer is the endpoint that is set for all of them.
    const forAll = resolveEndpointConfig({ urlParser, endpointProvider, serviceId: 'every service' });
    return {
      region,
      credentials,
      endpoint: await forAll.serviceConfiguredEndpoint!(),
      useFips: await config.useFipsEndpoint(),
      useDualStack: await config.useDualstackEndpoint(),
    };
  });

  /** Makes a call that is written for the functions. It fails as a call of `client` does. */
  public readonly send: Send = async (call) => {
    const config = await this.lightConfig();
    return this.call(actionOf(call), (limit) => lightClient(config, limit)(call));
  };

  private constructor(
    public readonly region: string,
    public readonly credentials: AwsCredentialIdentityProvider,
    private readonly profile?: string,
  ) {
    this.autoScaling = this.client(AutoScalingClient, 'autoscaling');
  }

  /** A stock client whose calls have a time limit, and fail with an `AwsFailure` that names the IAM action. */
  public client<Client extends StockClient>(
    Class: new (config: ClientConfig) => Client,
    iamPrefix: string,
    maxAttempts?: number,
  ): Client {
    const client = new Class({ ...COMMON, region: this.region, credentials: this.credentials, maxAttempts });
    const send = client.send.bind(client);
    // A command's class has no name in the minified bundle. Its schema has the operation's in third place.
    client.send = (command: { schema: unknown[] }) => {
      const operation = command.schema[2] === 'Invoke' ? 'InvokeFunction' : command.schema[2];
      return this.call(`${iamPrefix}:${operation}`, (abortSignal) => send(command, { abortSignal }));
    };
    return client;
  }

  /**
   * Like `send`, for the policy function's readers. They tell errors apart by name, so only the message changes.
   *
   * @param end ends the calls before their own limit does
   */
  public sendForReaders(end?: AbortSignal): Send {
    return async (call) => {
      const [config, action] = [await this.lightConfig(), actionOf(call)];
      const attempt = (limit: AbortSignal) => lightClient(config, end ? AbortSignal.any([limit, end]) : limit)(call);
      return this.patience.waitFor(action, attempt).catch((error: Error) => {
        if (error.name !== 'AbortError') error.message = new AwsFailure(error, action).message;
        throw error;
      });
    };
  }

  /** A command to paste into a POSIX shell, for the same region and profile. */
  public command(...words: string[]): string {
    return join([...words, '--region', this.region, ...(this.profile ? ['--profile', this.profile] : [])]);
  }

  private call<Output>(action: string, call: (limit: AbortSignal) => Promise<Output>): Promise<Output> {
    return this.patience.waitFor(action, call).catch((error) => {
      throw new AwsFailure(error, action);
    });
  }
}
