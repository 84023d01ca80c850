import type { Environment } from '../../protocol/shapes';
import { FALLBACK_IDENTITY } from '../history/branch';
import type { GitConfig } from './repository';

/** A name such as `core.eol`. With no value it is left out. */
export type Setting = [name: string, value: string | undefined];

/** They decide what git does in the repositories that tests make. None names a program, a path or a server. */
const HABITS = `init.defaultbranch protocol.file.allow pull.rebase pull.ff push.default push.autosetupremote
  merge.conflictstyle merge.ff core.quotepath`.split(/\s+/);

/** The name and address that the session's commits bear. */
export function identityOf(config: GitConfig, env: Environment): Setting[] {
  return [
    ['user.name', env.GIT_AUTHOR_NAME || config.get('user.name') || FALLBACK_IDENTITY.name],
    ['user.email', env.GIT_AUTHOR_EMAIL || config.get('user.email') || env.EMAIL || FALLBACK_IDENTITY.email],
  ];
}

/** The `.gitconfig` of a sandbox's home. */
export function sandboxGitConfig(config: GitConfig, env: Environment): string {
  return formatGitConfig([
    ...identityOf(config, env),
    ...HABITS.map((name): Setting => [name, config.get(name)]),
    // An engine's volume belongs to root, and Docker Desktop at times shows a shared folder as root's too.
    ['safe.directory', '*'],
  ]);
}

export function formatGitConfig(settings: Setting[]): string {
  const quote = (text: string): string => `"${text.replace(/["\\]/g, '\\$&').replace(/\n/g, '\\n')}"`;
  const lines = settings.map(([name, value]) => {
    const [, section, subsection, key] = /^([^.]+)\.(?:(.*)\.)?([^.]+)$/s.exec(name)!;
    const header = subsection === undefined ? section : `${section} ${quote(subsection)}`;
    return value ? `[${header}]\n\t${key} = ${quote(value)}\n` : '';
  });
  return lines.join('');
}
