import { X509Certificate } from 'node:crypto';
import { Token } from 'aws-cdk-lib';
import type * as ec2 from 'aws-cdk-lib/aws-ec2';
import type { Construct } from 'constructs';
import type { HttpSettings } from '../core/signal-settings';
import { checkInteger, checkNumber, checkText, fail, warn } from '../private/errors';
import { openPort } from '../private/open-port';
import type { SignalHost } from '../private/signal-host';
import type { SignalDefinition } from './definition';
import { allowDescribeInstances } from './instance';

/** How to verify an instance's certificate. It is always verified. */
export interface HttpTlsOptions {
  /**
   * The certificate of the authority that signed the instances' certificates, in PEM form. It may be several.
   *
   * @default - the public authorities that Node.js trusts
   */
  readonly caCertificate?: string;

  /**
   * The DNS name that the instances' certificates are made out to. It is also sent as the `Host` header.
   *
   * @default - each certificate must name its instance's private IP address
   */
  readonly serverName?: string;
}

/** Where an instance tells a number about itself. */
export interface HttpSignalProps {
  /** The port on the instance's private address. */
  readonly port: number;

  /** The path, from its leading `/`, with a query if you need one. */
  readonly path: string;

  /**
   * The field of a JSON reply that holds the number. Dots reach into nested objects, as in `jobs.active`.
   *
   * `true` counts as 1, and `false` as 0.
   *
   * @default - the whole reply is the number
   */
  readonly jsonField?: string;

  /**
   * The value of an instance that refuses the connection, as one does whose server is not running.
   *
   * It never stands in for silence, an error status or a reply without a number.
   *
   * @default - it has no value, so a protection holds it and a preference ranks it last
   */
  readonly ifMissing?: number;

  /**
   * Ask over HTTPS. An instance whose certificate does not verify cannot be read, so a protection keeps it.
   *
   * @default - plain HTTP
   */
  readonly tls?: HttpTlsOptions;

  /**
   * The instances' security group, which gets a rule that lets the function in.
   *
   * @default - those of the `AutoScalingGroup` construct; for any other group a warning asks you to add the rule
   */
  readonly instanceSecurityGroup?: ec2.ISecurityGroup;
}

/** @internal */
export function checkPortAndPath(scope: Construct, usedBy: string, port: number, path: string): void {
  checkInteger(scope, `the port of ${usedBy}`, port ?? NaN, 1, 65535);
  checkText(scope, `the path of ${usedBy}`, path, 2048);
  if (!Token.isUnresolved(path) && !path.startsWith('/')) {
    fail(scope, `the path of ${usedBy} is ${JSON.stringify(path)}, but must start with "/". Leave out the scheme, host and port.`);
  }
}

function letFunctionIn(host: SignalHost, { port, instanceSecurityGroup }: HttpSignalProps): void {
  const { scope, group } = host;
  const instances = instanceSecurityGroup?.connections ?? group.connections;
  if (!instances?.securityGroups.length) {
    warn(scope, 'httpSecurityGroupUnknown', `The security groups of ${group.path} are not known here, so nothing lets the function reach port ${port} for Signal.http. `
    + 'Give the signal instanceSecurityGroup, or add that rule yourself.');
    return;
  }
  openPort(host, instances.securityGroups, port, 'Signal.http of cdk-scale-in');
}

/** PEM as TLS reads it. Text that was indented in a source file, or saved on Windows, gives the same result. */
function certificatesIn(scope: Construct, text: string): string {
  if (Token.isUnresolved(text)) return text;
  if (/PRIVATE KEY-----/.test(text)) {
    fail(scope, 'tls.caCertificate holds a private key, which must not go into a template. Give only the certificate.');
  }
  const blocks = String(text).replace(/^[ \t]+/gm, '').match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g);
  try {
    return (blocks ?? [text]).map((block) => new X509Certificate(block).toString()).join('');
  } catch {
    return fail(scope, 'tls.caCertificate is not a certificate in PEM form. Give the text of the file, from "-----BEGIN CERTIFICATE-----" on, and not its path.');
  }
}

function tlsSettings(scope: Construct, { caCertificate, serverName }: HttpTlsOptions): HttpSettings['tls'] {
  const isDnsName = (name: string) => /^[\w-]+(\.[\w-]+)*$/.test(name) && !/^[\d.]+$/.test(name);
  if (serverName !== undefined && !Token.isUnresolved(serverName) && !isDnsName(serverName)) {
    fail(scope, `tls.serverName is ${JSON.stringify(serverName)}, but must be a DNS name, with no scheme, port or wildcard. Leave it out to verify each instance's IP address.`);
  }
  return { caCertificate: caCertificate === undefined ? undefined : certificatesIn(scope, caCertificate), serverName };
}

/** @internal */
export function httpSignal(props: HttpSignalProps): SignalDefinition<HttpSettings> {
  return {
    settings: ({ scope }) => {
      const { port, path, jsonField, ifMissing, tls } = props;
      checkPortAndPath(scope, 'Signal.http', port, path);
      if (jsonField !== undefined) checkText(scope, 'jsonField', jsonField, 255);
      checkNumber(scope, 'ifMissing', ifMissing);
      return { kind: 'http', port, path, jsonField, ifMissing, tls: tls && tlsSettings(scope, tls) };
    },
    grant: (host) => {
      if (!host.handler.props.vpc) {
        fail(host.scope, `Signal.http asks each instance on port ${props.port} of its private address, but vpc is not set. Set it to the group's VPC.`);
      }
      allowDescribeInstances(host);
      letFunctionIn(host, props);
    },
  };
}
