import { posix } from 'node:path';
import { gitCall, type Invocation } from '../../system/invocations';

const WRITES_HISTORY = new Set(['commit', 'push', 'pull', 'merge', 'rebase', 'cherry-pick', 'revert', 'am']);
const HARMLESS_FLAGS = new Set(['--help', '--dry-run', '--no-commit', '--abort']);

/** What to tell the author of a script that would commit or push in the sandbox's throwaway `.git`, where it would be lost. */
export function gitWriteAdvice(invocations: Invocation[], root: string): string | undefined {
  let isOutside = false;
  const calls = invocations.flatMap((invocation) => {
    const { program, args } = invocation;
    if (program === 'cd') isOutside = leadsOutside(args.at(-1), root) ?? isOutside;
    const actsOutside = (args[0] === '-C' ? leadsOutside(args[1], root) : undefined) ?? isOutside;
    return (actsOutside ? undefined : gitCall(invocation)) ?? [];
  });
  const write = calls.find(
    ({ action, args }) => WRITES_HISTORY.has(action) && !args.some((arg) => HARMLESS_FLAGS.has(arg)),
  );
  if (!write) return undefined;
  return (
    `Nothing was run: \`git ${write.action}\` would act on a throwaway .git and be lost. ` +
    "Use the git_commit verb, which commits to the session's branch. The user decides about merging and pushing."
  );
}

/** A scratch repository elsewhere is the agent's own. Undefined for a folder that is relative. */
function leadsOutside(folder: string | undefined, root: string): boolean | undefined {
  if (folder?.startsWith('/')) return /^\.\.(\/|$)/.test(posix.relative(root, folder));
  return /^(\$\(|`)mktemp\b/.test(folder ?? '') || undefined;
}
