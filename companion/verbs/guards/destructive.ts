import { posix } from 'node:path';
import { gitCall, type Invocation } from '../../system/invocations';

/** What tools make again by themselves, so that removing it is routine. */
const REGENERATED =
  /^\/tmp\/[^/*]|(^|\/)(node_modules|dist|build|out|target|coverage|__pycache__|\.(scratch|cache|next|turbo|venv|\w+_cache))(\/|$)/;
const SQL_CLIENTS = new Set(['psql', 'mysql', 'mariadb', 'sqlite3']);
const ERASING_SQL = /\b(drop\s+(table|database|schema)|truncate)\b/i;
const DELETES_MATCHES = 'It deletes every file that matches.';
const ERASES_DATA = 'It deletes data from a database.';

/** Why the user should look at a script first, or undefined if nothing in it is known to destroy work. */
export function destructiveReason(invocations: Invocation[]): string | undefined {
  // The statement may be an argument or a here-document, or be piped in by `echo` or `cat`.
  const hasSql = invocations.some(({ program }) => SQL_CLIENTS.has(program));
  const texts = invocations.filter(({ program }) => SQL_CLIENTS.has(program) || /^(echo|printf|cat)$/.test(program));
  if (hasSql && texts.some(({ args, input }) => ERASING_SQL.test([...args, input].join(' ')))) return ERASES_DATA;
  return invocations.map(reasonFor).find((reason) => reason !== undefined);
}

function reasonFor(invocation: Invocation): string | undefined {
  const { program, args } = invocation;
  const targets = args.filter((arg) => !arg.startsWith('-'));
  const routine = (path: string): boolean => REGENERATED.test(posix.normalize(path));
  if (program === 'rm') {
    // `xargs` and `find -exec` fill in the names.
    if ((targets.length === 0 && !args.includes('--help')) || targets.includes('{}')) return DELETES_MATCHES;
    const sweeping = hasFlag(args, /[rR]/, '--recursive') || targets.some((target) => /(^|\/)\.?\*$/.test(target));
    return sweeping && !(targets.length > 0 && targets.every(routine)) ? 'It deletes whole folders.' : undefined;
  }
  if (program === 'find' && args.includes('-delete')) return DELETES_MATCHES;
  if (program === 'shred' || program === 'wipefs' || /^mkfs(\.|$)/.test(program)) return 'It erases data for good.';
  if (program === 'dd' && args.some((arg) => /^of=\/dev\/(?!null$|std)/.test(arg))) return 'It overwrites a device.';
  if (program === 'dropdb') return ERASES_DATA;
  return discardsChanges(invocation) ? 'It discards uncommitted changes.' : undefined;
}

function discardsChanges(invocation: Invocation): boolean {
  const { action, args = [] } = gitCall(invocation) ?? {};
  if (action === 'reset') return args.includes('--hard');
  if (action === 'clean') return hasFlag(args, /f/, '--force') && !hasFlag(args, /n/, '--dry-run');
  if (action === 'stash') return args[0] === 'drop' || args[0] === 'clear';
  if (action === 'rm') return hasFlag(args, /r/, '--recursive') && !args.includes('--cached');
  const namesMany = args.some((arg) => /^\.$|[/*]$/.test(arg));
  if (action === 'checkout') return namesMany || hasFlag(args, /f/, '--force');
  return action === 'restore' && namesMany && (!args.includes('--staged') || args.includes('--worktree'));
}

function hasFlag(args: string[], letter: RegExp, long: string): boolean {
  return args.some((arg) => arg === long || (/^-[a-zA-Z]+$/.test(arg) && letter.test(arg)));
}
