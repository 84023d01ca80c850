import { basename, delimiter, dirname, join } from 'node:path';
import type { Environment } from '../../protocol/shapes';
import { findProgram, pathFolders } from '../../system/programs';
import { layOver } from '../../protocol/variables';
import { allowedVariables, homeOf } from '../environment';
import { GUEST_BASE, HELPER_BUNDLE, HELPER_FILES, HOST_NAME, NODE_FLAGS } from '../helper-process';
import { Layout, type Mount } from '../layout';
import { expand, isWithin, realPath } from '../paths';
import type { SandboxHost, SandboxSpec } from '../types';
import { findOutsideEnvironments } from '../toolchains/python-environments';
import { addSystemSettings, type GuestUser } from '../toolchains/system-folders';
import { Toolchains } from '../toolchains';

/** The uid that root is mapped to. tar and PostgreSQL misbehave as a root that has no capabilities. */
const ORDINARY_ID = 1000;

export interface Plan {
  /** bubblewrap's options for the files and the user. */
  options: string[];
  /** Starts the helper, inside. */
  command: string[];
  env: Environment;
  objectDirs: string[];
  copies: Toolchains['copies'];
  fillCopies: Layout['fillCopies'];
}

/** Decides which files, links and variables a sandbox gets. */
export async function planSandbox(spec: SandboxSpec, host: SandboxHost): Promise<Plan> {
  const home = homeOf(spec.clientEnv);
  const layout = new Layout(spec, host, realPath(home) ?? home);
  const toolchains = new Toolchains(layout, spec, await findOutsideEnvironments(spec));
  const user = guestUser(spec.clientEnv);
  addSystemSettings(layout, user);
  const node = addNode(layout, toolchains, spec.root);
  for (const name of HELPER_FILES) layout.add({ source: join(host.distDir, name), target: `${GUEST_BASE}/${name}` });

  const userPrograms = join(toolchains.env.PYTHONUSERBASE ?? join(layout.home, '.local'), 'bin');

  const mounts = layout.finish();
  return {
    options: [
      ...['--uid', `${user.uid}`, '--gid', `${user.gid}`, '--hostname', HOST_NAME, '--tmpfs', '/dev/shm'],
      ...mounts.flatMap(({ source, target, writable }) => [writable ? '--bind' : '--ro-bind', source, target]),
      ...linksToMake(toolchains.links, mounts, spec).flatMap(([path, to]) => ['--symlink', to, path]),
      ...['--remount-ro', '/', '--chdir', '/'],
    ],
    command: [node, ...NODE_FLAGS, `${GUEST_BASE}/${HELPER_BUNDLE}`],
    env: layOver(
      {
        ...allowedVariables(spec.clientEnv),
        ...toolchains.env,
        HOME: layout.home,
        USER: user.name,
        LOGNAME: user.name,
        PATH: [...new Set([...pathFolders(spec.clientEnv), '/usr/bin', '/bin', userPrograms])].join(delimiter),
      },
      spec.options.env,
    ),
    objectDirs: layout.objectDirs,
    copies: toolchains.copies,
    fillCopies: () => layout.fillCopies(),
  };
}

function guestUser(env: Environment): GuestUser {
  const uid = process.getuid!();
  return {
    name: uid !== 0 && /^[\w.-]+$/.test(env.USER ?? '') ? env.USER! : 'sandporch',
    uid: uid || ORDINARY_ID,
    gid: process.getgid!() || ORDINARY_ID,
    shell: findProgram('bash', { PATH: '/bin:/usr/bin' }) ?? '/bin/sh',
  };
}

/** The companion's own Node runs the helper, wherever it is installed. Gives its path inside. */
function addNode(layout: Layout, toolchains: Toolchains, root: string): string {
  const node = realPath(process.execPath) ?? process.execPath;
  if (toolchains.isShown(node) && !isWithin(node, root)) return node;
  const base = `${GUEST_BASE}/runtime`;
  // An editor's executable needs the files beside it, and a Node that is not static the libraries in `../lib`.
  const source = process.versions.electron ? dirname(node) : node;
  layout.add({ source, target: source === node ? `${base}/bin/${basename(node)}` : `${base}/bin` });
  const lib = join(node, '../../lib');
  if (['libnode*', 'libstdc++*'].some((name) => expand(lib, name).length > 0)) {
    layout.add({ source: realPath(lib)!, target: `${base}/lib` });
  }
  return `${base}/bin/${basename(node)}`;
}

/** The symlinks to create: those that no mount or other symlink already provides. */
function linksToMake(links: Map<string, string>, mounts: Mount[], spec: SandboxSpec): [string, string][] {
  return [...links].filter(([path]) => {
    const parent = mounts.findLast(({ target }) => isWithin(path, target));
    const isPrivate = !parent || (parent.writable && parent.source !== spec.copyDir);
    const underLink = [...links.keys()].some((other) => other !== path && isWithin(path, other));
    return isPrivate && !underLink && !mounts.some(({ target }) => isWithin(target, path));
  });
}
