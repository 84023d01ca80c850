import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { z } from 'zod';
import { SandporchError } from '../../../protocol/errors';
import type { Environment } from '../../../protocol/shapes';
import { findProgram } from '../../../system/programs';
import { oneLine, parseJson } from '../../text';
import { homeIn, keyIn, settingIn } from '../credentials';

const EXPORT_MS = 60_000;
const RENEW_EARLY_MS = 5 * 60_000;

export const AWS_LOG_IN =
  'Set AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or log in and name the profile in AWS_PROFILE.';

const Exported = z.object({
  AccessKeyId: z.string(),
  SecretAccessKey: z.string(),
  SessionToken: z.string().nullish(),
  Expiration: z.string().nullish(),
});

export interface AwsKeys {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
}

export interface AwsProfile {
  region?: string;
  /** They are renewed when they run out. */
  keys(): Promise<AwsKeys>;
}

/** Whether there is anywhere to take keys from. */
export function hasAwsKeys(env: Environment): boolean {
  return keysIn(env) !== undefined || hasRole(env) || Object.values(filesOf(env)).some((path) => existsSync(path));
}

/** Keys in the caller's environment or files are read here. SSO, roles and the like are left to AWS's own program. */
export async function openAwsProfile(env: Environment, signal: AbortSignal): Promise<AwsProfile> {
  const { parseKnownFiles } = await import('@smithy/shared-ini-file-loader');
  const name = settingIn(env, 'AWS_PROFILE') ?? 'default';
  const profile = (await parseKnownFiles({ ...filesOf(env), ignoreCache: true }))[name];
  const { region, aws_access_key_id: accessKeyId, aws_secret_access_key: secretAccessKey, role_arn } = profile ?? {};
  const sessionToken = profile?.aws_session_token;
  const stored =
    accessKeyId && secretAccessKey && !role_arn ? { accessKeyId, secretAccessKey, sessionToken } : undefined;
  let [keys, expiry] = [keysIn(env) ?? stored, Infinity];
  return {
    region,
    async keys() {
      if (keys && Date.now() < expiry - RENEW_EARLY_MS) return keys;
      if (!profile && !hasRole(env))
        throw new SandporchError('setup', `There is no AWS profile named ${name}. ${AWS_LOG_IN}`);
      const { AccessKeyId, SecretAccessKey, SessionToken, Expiration } = await exportKeys(name, env, signal);
      expiry = Date.parse(Expiration ?? '') || Infinity;
      return (keys = {
        accessKeyId: AccessKeyId,
        secretAccessKey: SecretAccessKey,
        sessionToken: SessionToken ?? undefined,
      });
    },
  };
}

async function exportKeys(
  name: string,
  env: Environment,
  cancelSignal: AbortSignal,
): Promise<z.infer<typeof Exported>> {
  const aws = findProgram('aws', env);
  if (!aws) {
    throw new SandporchError(
      'setup',
      `The AWS profile ${name} holds no keys, and getting them needs the AWS CLI 2. Install it. Or: ${AWS_LOG_IN}`,
    );
  }
  const options = {
    env,
    extendEnv: false,
    cwd: '/',
    stdin: 'ignore',
    timeout: EXPORT_MS,
    reject: false,
    cancelSignal,
  } as const;
  const { stdout, stderr } = await execa(aws, ['configure', 'export-credentials', '--format', 'process'], options);
  const exported = Exported.safeParse(parseJson(stdout)).data;
  if (exported) return exported;
  throw new SandporchError(
    'setup',
    `The AWS CLI gave no keys for the profile ${name} (${oneLine(stderr, 400)}). ${AWS_LOG_IN}`,
  );
}

function keysIn(env: Environment): AwsKeys | undefined {
  const [accessKeyId, secretAccessKey] = [keyIn(env, 'AWS_ACCESS_KEY_ID'), keyIn(env, 'AWS_SECRET_ACCESS_KEY')];
  return accessKeyId && secretAccessKey
    ? { accessKeyId, secretAccessKey, sessionToken: keyIn(env, 'AWS_SESSION_TOKEN') }
    : undefined;
}

/** A pod or a container service gives its role through these. */
function hasRole(env: Environment): boolean {
  return Object.keys(env).some((name) => /^AWS_(WEB_IDENTITY_TOKEN_FILE|CONTAINER_CREDENTIALS_\w+)$/.test(name));
}

function filesOf(env: Environment): { filepath: string; configFilepath: string } {
  return {
    filepath: settingIn(env, 'AWS_SHARED_CREDENTIALS_FILE') ?? join(homeIn(env), '.aws', 'credentials'),
    configFilepath: settingIn(env, 'AWS_CONFIG_FILE') ?? join(homeIn(env), '.aws', 'config'),
  };
}
