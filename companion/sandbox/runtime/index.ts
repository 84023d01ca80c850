import { createHash } from 'node:crypto';
import { statSync, utimesSync } from 'node:fs';
import { chmod, copyFile, link, mkdir, mkdtemp, readdir, rename, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { SandporchError } from '../../protocol/errors';
import type { Environment } from '../../protocol/shapes';
import { findProgram } from '../../system/programs';
import { removeTree } from '../../system/remove';
import { GUEST_BASE, HELPER_BUNDLE, NODE_FLAGS } from '../helper-process';
import { statOf } from '../paths';
import { runProgram } from '../run-program';
import type { SandboxHost } from '../types';
import { COLLECT, NODE_LAUNCHER } from './scripts';

/** Where a backend puts the runtime's folder, read-only. Its files must keep their modes. */
export const RUNTIME_DIR = `${GUEST_BASE}/runtime`;
/** The runtime's Node, inside. */
export const RUNTIME_NODE = `${RUNTIME_DIR}/node`;
/** Starts the guest helper, inside. The guest needs /bin/sh, /proc, /dev/pts and a writable /tmp. */
export const HELPER_COMMAND = [RUNTIME_NODE, ...NODE_FLAGS, `${RUNTIME_DIR}/${HELPER_BUNDLE}`];

/** The build options that mark a Node as needing other files. */
const SHARED_BUILD_OPTIONS = /NODE_SHARED_BUILTIN|"node_shared":true/;
const UNUSED_MS = 30 * 24 * 60 * 60 * 1000;

export type GuestArch = 'x64' | 'arm64';

/** A Node for Linux with glibc, version 20 or later, that can be copied. */
export interface NodeSource {
  arch: GuestArch;
  /** Differs whenever its files do. */
  key: string;
  /** Runs `node -e script OUT PTY`, where OUT and PTY are the names there of this folder and this file of the host. */
  run(script: string, outDir: string, ptyFile: string): Promise<void>;
}

/** Converts an engine's name for a processor architecture. */
export function guestArch(name: string): GuestArch | undefined {
  return /^(x64|amd64|x86_64)$/.test(name) ? 'x64' : /^(arm64|aarch64)$/.test(name) ? 'arm64' : undefined;
}

/** A Node on this machine that would run in such a guest: the companion's, or else the user's. That spares a download. */
export async function localNode(arch: GuestArch, env: Environment): Promise<NodeSource | undefined> {
  return hostNode(arch) ?? nodeOnPath(arch, env);
}

function hostNode(arch: GuestArch): NodeSource | undefined {
  // Distributions keep parts of their Node in files that it opens later, and an editor is more than Node.
  const isWhole = !process.versions.electron && !SHARED_BUILD_OPTIONS.test(JSON.stringify(process.config));
  const hasGlibc = !statOf('/etc/alpine-release');
  if (process.platform !== 'linux' || process.arch !== arch || !isWhole || !hasGlibc) return undefined;
  return nodeAt(process.execPath, process.version, arch);
}

async function nodeOnPath(wanted: GuestArch, env: Environment): Promise<NodeSource | undefined> {
  const node = process.platform === 'linux' && !statOf('/etc/alpine-release') && findProgram('node', env);
  if (!node) return undefined;
  const facts = '[process.execPath, process.version, process.arch, JSON.stringify(process.config)].join("\\n")';
  const [path = '', version = '', arch, config = ''] = (await runProgram([node, '-p', facts], { env })).stdout.split(
    '\n',
  );
  return arch === wanted && parseInt(version.slice(1)) >= 20 && !SHARED_BUILD_OPTIONS.test(config)
    ? nodeAt(path, version, arch)
    : undefined;
}

function nodeAt(path: string, version: string, arch: GuestArch): NodeSource {
  return {
    arch,
    key: `${path} ${version}`,
    async run(script, outDir, ptyFile) {
      const { ok, errorText } = await runProgram([path, '-e', script, outDir, ptyFile], { env: {} });
      if (!ok) throw new SandporchError('setup', `Could not copy Node to ${outDir} for the sandbox: ${errorText}.`);
    },
  };
}

/**
 * Gives a folder on the host that holds all that the helper needs in a foreign root: itself, Node, node-pty, the loader
 * and the libraries. The folder's name changes with its content, so it can be part of a cache's key.
 */
export function guestRuntime({ cacheDir, distDir }: SandboxHost, source: NodeSource): Promise<string> {
  const store = join(cacheDir, 'guest-runtime-v1');
  const pty = `prebuilds/linux-${source.arch}/pty.node`;
  const stamps = [HELPER_BUNDLE, pty].map((name) => statSync(join(distDir, name))).map((s) => [s.size, s.mtimeMs]);
  return cachedFolder(store, [source.key, source.arch, stamps, NODE_LAUNCHER], async (dir) => {
    for (const name of [HELPER_BUNDLE, pty]) {
      await mkdir(dirname(join(dir, name)), { recursive: true });
      await copyFile(join(distDir, name), join(dir, name));
    }
    await writeFile(join(dir, 'node'), NODE_LAUNCHER, { mode: 0o755 });
    // Node's 100 MB are shared by every version of the helper.
    const node = await cachedFolder(store, [source.key, source.arch, COLLECT], (out) =>
      source.run(COLLECT, out, join(dir, pty)),
    );
    await mkdir(join(dir, 'lib'));
    for (const name of await readdir(join(node, 'lib'))) {
      const [from, to] = [join(node, 'lib', name), join(dir, 'lib', name)];
      await link(from, to).catch(() => copyFile(from, to));
    }
  });
}

/** Builds a folder and renames it into place, so it is never seen half made. If two race, the first wins. */
export async function cachedFolder(store: string, key: unknown, fill: (dir: string) => Promise<void>): Promise<string> {
  const dir = join(store, createHash('sha256').update(JSON.stringify(key)).digest('hex').slice(0, 16));
  if (!statOf(dir)) {
    await mkdir(store, { recursive: true, mode: 0o700 });
    const draft = await mkdtemp(`${dir}.`);
    try {
      await fill(draft);
      await chmod(draft, 0o755);
      await rename(draft, dir).catch((error: unknown) => (statOf(dir) ? undefined : Promise.reject(error)));
    } finally {
      await removeTree(draft);
    }
    await removeUnused(store);
  }
  utimesSync(dir, new Date(), new Date());
  return dir;
}

async function removeUnused(store: string): Promise<void> {
  for (const name of await readdir(store)) {
    if (Date.now() - (statOf(join(store, name))?.mtimeMs ?? Infinity) > UNUSED_MS) await removeTree(join(store, name));
  }
}
