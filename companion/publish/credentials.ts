import { SandporchError } from '../protocol/errors';
import type { Environment } from '../protocol/shapes';
import type { Credential } from './api';
import { FORGE_TYPES } from './forges';
import type { Site } from './forges/types';
import type { UserTools } from './git';

/** The server that the user's environment ties this forge's token to, if any. */
export function tokenHost({ kind, url }: Site, env: Environment): string | undefined {
  const value = FORGE_TYPES[kind]
    .tokenVariables(url)
    .hostVariables.map((name) => env[name]?.trim())
    .find(Boolean);
  return value?.replace(/^\w+:\/\/|\/.*$/g, '').toLowerCase();
}

function fromEnvironment(site: Site, env: Environment): Credential | undefined {
  const { host } = new URL(site.url);
  if ((tokenHost(site, env) ?? host) !== host) return undefined;
  const { names } = FORGE_TYPES[site.kind].tokenVariables(site.url);
  const source = names.find((name) => env[name]?.trim());
  if (!source) return undefined;
  const secret = env[source]!.trim();
  if (/^[!-~]+$/.test(secret)) return { secret, source };
  throw new SandporchError('setup', `${source} holds a space or a character that no token has. Set it again.`);
}

/** A token in the environment, else what git would use for `remoteUrl`, else the log-in of the forge's own CLI. */
export async function findCredential(
  site: Site,
  remoteUrl: string,
  tools: UserTools,
  env: Environment,
): Promise<Credential | undefined> {
  return fromEnvironment(site, env) ?? (await fromGit(remoteUrl, tools)) ?? (await fromForgeCli(site, tools));
}

export function noTokenError({ kind, url }: Site): SandporchError {
  const names = FORGE_TYPES[kind].tokenVariables(url).names.join(' or ');
  const message = `There is no token for ${url}. Set ${names}, or store one with git's credential helper.`;
  return new SandporchError('setup', message);
}

async function fromGit(url: string, tools: UserTools): Promise<Credential | undefined> {
  const { ok, stdout } = await tools.git(['credential', 'fill'], { input: `url=${new URL(url).href}\n\n` });
  const field = (name: string): string | undefined => new RegExp(`^${name}=(.*)$`, 'm').exec(stdout)?.[1];
  const secret = field('password');
  return ok && secret ? { username: field('username'), secret, source: "git's credential helper" } : undefined;
}

async function fromForgeCli({ kind, url }: Site, tools: UserTools): Promise<Credential | undefined> {
  const command = FORGE_TYPES[kind].tokenCommand?.(new URL(url).host);
  if (!command) return undefined;
  const { ok, stdout } = await tools.run(command.program, command.args, { env: command.env });
  return ok && stdout.trim() ? { secret: stdout.trim(), source: `\`${command.program} auth\`` } : undefined;
}
