import { execFile } from 'node:child_process';
import { readFile, realpath, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { SandporchError } from '../../protocol/errors';
import { LIMITS } from '../../protocol/limits';
import type { Runner } from '../../protocol/runners';
import type { Environment } from '../../protocol/shapes';
import { writeDurably } from '../../system/durable';
import { findProgram } from '../../system/programs';
import type { InstalledAgentContext } from './types';

/** Log-ins that a Mac keeps in its Keychain, by the file that holds them elsewhere. */
const KEYCHAIN_ITEMS: Record<string, { service: string; otherwise: string }> = {
  '.claude/.credentials.json': {
    service: 'Claude Code-credentials',
    otherwise:
      'Or run `claude setup-token`, set CLAUDE_CODE_OAUTH_TOKEN to what it prints, and leave --agent-login out.',
  },
};
/** The Keychain may ask the user first. */
const KEYCHAIN_TIMEOUT_MS = 120_000;

type Found = Omit<Parameters<InstalledAgentContext['holdLogin']>[0], 'hosts'>;

/** The files of a runner's stored log-in as the sandbox gets them: with placeholders, wherever those can stand in. */
export async function loginFiles(
  host: Pick<InstalledAgentContext, 'env' | 'emit' | 'holdLogin'>,
  { label, login }: Runner,
  platform = process.platform,
): Promise<Record<string, string>> {
  const { files = {}, hosts = [], readable } = login ?? {};
  const env = host.env();
  const given: Record<string, string> = {};
  let isMasked = false;
  for (const [from, to] of Object.entries(files)) {
    const path = join(env.HOME ?? homedir(), from);
    const item = platform === 'darwin' ? KEYCHAIN_ITEMS[from] : undefined;
    const found = (item && (await readKeychain(item.service, env))) ?? (await readLoginFile(path));
    if (!found) {
      const where = item ? `that the Keychain gives out, nor one at ${path}` : `at ${path}`;
      const way = `Log in to ${label} first, or use a key. ${item?.otherwise ?? ''}`;
      throw new SandporchError('setup', `There is no stored log-in ${where}. ${way.trim()}`);
    }
    given[to] = readable || hosts.length === 0 ? found.text : host.holdLogin({ ...found, hosts });
    isMasked ||= given[to] !== found.text;
  }
  if (!isMasked && !readable) {
    const text = `No placeholder can stand in for the log-in of ${label}, so every command in this sandbox can read it.`;
    host.emit({ kind: 'notice', level: 'warning', text });
  }
  return given;
}

async function readLoginFile(path: string): Promise<Found | undefined> {
  const stats = await stat(path).catch(() => undefined);
  if (!stats?.isFile() || stats.size > LIMITS.loginFileBytes) return undefined;
  // The user's own agent would be logged out if the new token went with the session.
  const onRotated = async (before: string, after: string): Promise<void> => {
    const present = await readFile(path, 'utf8').catch(() => '');
    if (present.includes(before)) await writeDurably(await realpath(path), present.split(before).join(after));
  };
  return { text: await readFile(path, 'utf8'), onRotated };
}

async function readKeychain(service: string, env: Environment): Promise<Found | undefined> {
  const program = findProgram('security', env) ?? '/usr/bin/security';
  const args = ['find-generic-password', '-s', service, '-w'];
  const answer = await promisify(execFile)(program, args, { env, timeout: KEYCHAIN_TIMEOUT_MS }).catch(() => undefined);
  const text = answer?.stdout.trim();
  // It prints hexadecimal if the item holds anything but printable ASCII.
  return text ? { text: /^([0-9a-f]{2})+$/.test(text) ? Buffer.from(text, 'hex').toString() : text } : undefined;
}
