import type { Environment } from '../../protocol/shapes';
import { installHint } from '../../system/install';
import { findProgram } from '../../system/programs';
import { runProgram } from '../run-program';
import { Unavailable } from '../unavailable';
import { systemFolders } from '../toolchains/system-folders';

export const ISOLATION_FLAGS = [
  ...['--unshare-user', '--unshare-pid', '--unshare-net', '--unshare-ipc', '--unshare-uts', '--unshare-cgroup-try'],
  ...['--cap-drop', 'ALL', '--new-session', '--die-with-parent', '--proc', '/proc', '--dev', '/dev'],
];

/** Starts an empty sandbox. Gives the command that starts bubblewrap here. */
export async function probe(bwrap: string, env: Environment): Promise<string[]> {
  const { folders, links } = systemFolders();
  const trial = [
    ...ISOLATION_FLAGS,
    ...folders.flatMap((folder) => ['--ro-bind', folder, folder]),
    ...[...links].flatMap(([path, to]) => ['--symlink', to, path]),
    ...['--ro-bind', '/bin/sh', '/shell/sh', '/shell/sh', '-c', ':'],
  ];
  let errorText = '';
  for (const command of [...withReadOnlyDevices(bwrap, env), [bwrap]]) {
    const outcome = await runProgram([...command, ...trial], { env: {}, timeoutMs: 20_000 });
    if (outcome.ok) return command;
    errorText = outcome.errorText;
  }
  throw explainFailure(errorText, bwrap);
}

/**
 * bubblewrap binds the host's own /dev/null and similar devices. Root needs no capability to change their
 * mode for the whole machine, so root's sandboxes get them from a read-only view of /dev.
 */
function withReadOnlyDevices(bwrap: string, env: Environment): string[][] {
  const [unshare, mount] = ['unshare', 'mount'].map((name) => findProgram(name, env));
  if (process.getuid?.() !== 0 || !unshare || !mount) return [];
  const script = '"$0" --no-mtab -o remount,bind,ro /dev && exec "$@"';
  return [[unshare, '--mount', '--propagation', 'private', '/bin/sh', '-c', script, mount, bwrap]];
}

export function explainFailure(errorText: string, bwrap: string): Unavailable {
  const problem = `bubblewrap cannot make a sandbox here (${errorText}).`;
  const otherwise = 'Or use --sandbox container.';
  if (/RTM_NEWADDR|uid map/.test(errorText)) {
    const profile = `abi <abi/4.0>, profile bwrap ${bwrap} flags=(unconfined) { userns, }`;
    return new Unavailable(
      problem,
      'On Ubuntu 24.04 and later, AppArmor needs a profile for it: ' +
        `echo '${profile}' | sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap. ${otherwise}`,
    );
  }
  if (/namespace|mount proc/i.test(errorText)) {
    return new Unavailable(
      problem,
      'It needs user namespaces: see the sysctls user.max_user_namespaces and kernel.unprivileged_userns_clone, and ' +
        `inside a container, that container's security options. ${otherwise}`,
    );
  }
  return new Unavailable(problem, `Install a current version with: ${installHint('bubblewrap')}. ${otherwise}`);
}
