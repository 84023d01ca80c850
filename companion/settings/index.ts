import { dirname, join } from 'node:path';
import { SandporchError } from '../protocol/errors';
import { joinHooks } from '../protocol/hooks';
import type { Approvals } from '../protocol/methods/approvals';
import type { McpServer } from '../protocol/mcp-servers';
import type { PendingSettings } from '../protocol/methods/companion';
import type { HostGrant, Options, SettingKey } from '../protocol/options';
import { capabilitiesOf, isHostMode } from '../protocol/sandboxes';
import type { Environment } from '../protocol/shapes';
import { ApprovalStore, digestOf } from './approvals';
import { setupCacheKey } from './cache-key';
import { type ReadOptions, readSettings, type Source } from './file';
import { foldersUpTo, pathsUpTo } from './folders';
import { describeServer, enabledServers, listServers, type ProjectServers, readProjectServers } from './mcp';
import { mergeOptions } from './merge';
import { propose, readDevcontainer } from './proposal';
import { suggestCheck } from './suggest';
import { printable } from './text';
import { describeOptions, splitByTrust } from './trust';

export { installReadsSource } from './cache-key';
export { isDependencyManifest } from './ecosystems';
export { suggestInstall } from './suggest';

const MAX_DOCKERFILE_LINES = 60;

export interface SettingsConfig {
  configDir: string;
  stateDir: string;
}

/** Real paths: the project's top folder, and the folder in it where the session starts. */
export interface ProjectFolders {
  root: string;
  dir: string;
}

export interface Resolved {
  options: Options;
  pending?: PendingSettings;
  notices: string[];
  hasProjectModel?: boolean;
}

export interface Settings {
  /** The user's settings, then the project's as far as they are trusted, then what the caller asked. */
  resolve(project: ProjectFolders, asked: Options, env: Environment): Promise<Resolved>;
  /** The user's MCP servers, and the project's once they are approved. */
  mcpServers(project: ProjectFolders, env: Environment): Promise<McpServer[]>;
  /** Fails with `conflict` unless the project's settings still are what `digest` was shown for. */
  approve(project: ProjectFolders, digest: string, env: Environment): Promise<void>;
  /** What the user has approved of a project's settings, if anything. */
  approved(project: ProjectFolders, env: Environment): Promise<Approvals['settings']>;
  /** Forgets a project's approved settings. Says whether there were any. */
  withdraw(root: string): Promise<boolean>;
  hostGrants(root: string): HostGrant[];
  grantHost(root: string, grant: HostGrant): Promise<void>;
  /** With no `host`, all of them. Gives those that there were. */
  withdrawHosts(root: string, host?: string): Promise<HostGrant[]>;
  suggestCheck(dir: string): Promise<string | undefined>;
  setupCacheKey(dir: string, options: Options): Promise<string | undefined>;
}

export function createSettings({ configDir, stateDir }: SettingsConfig): Settings {
  const store = new ApprovalStore(join(stateDir, 'approvals'));

  async function resolve(project: ProjectFolders, asked: Options, env: Environment): Promise<Resolved> {
    const [resolved, mcp] = await Promise.all([resolveOptions(project, asked, env), projectServers(project, env)]);
    const notices = [...resolved.notices, ...mcp.problems];
    if (mcp.isApproved) return { ...resolved, notices };
    const { digest = '', file = mcp.files[0], lines = [] } = resolved.pending ?? {};
    const files = printable(mcp.files.join(' and '));
    notices.push(`The MCP servers in ${files} are left out until you approve them. Run \`sandporch approve\`.`);
    const pending = {
      digest: digestOf([digest, mcp.digest]),
      file,
      lines: [...mcp.servers.map(describeServer), ...lines],
    };
    return { ...resolved, notices, pending };
  }

  async function projectServers(
    { root, dir }: ProjectFolders,
    env: Environment,
  ): Promise<ProjectServers & { isApproved: boolean }> {
    const source = await readNearestSettings({ root, dir }, { env });
    const found = await readProjectServers(root, dir, source);
    return { ...found, isApproved: found.servers.length === 0 || store.read(root).digests.includes(found.digest) };
  }

  async function mcpServers(project: ProjectFolders, env: Environment): Promise<McpServer[]> {
    const [own, { servers, isApproved }] = await Promise.all([
      readSettings(join(configDir, 'settings'), { env }),
      projectServers(project, env),
    ]);
    return enabledServers([...listServers(own?.mcpServers), ...(isApproved ? servers : [])]);
  }

  async function resolveOptions(project: ProjectFolders, asked: Options, env: Environment): Promise<Resolved> {
    const [own, source] = await Promise.all([
      readSettings(join(configDir, 'settings'), { env }),
      readProject(project, { env }),
    ]);
    const user = own?.options ?? {};
    const approvals = store.read(project.root);
    const levelsUp = source?.file ? pathsUpTo(dirname(source.file), project.dir).length - 1 : 0;
    const merged = (trusted: Options): Options => mergeOptions(user, runInSettingsFolder(trusted, levelsUp), asked);
    if (!source) return { options: merged({}), notices: [] };

    const { options, file, dockerfile } = source;
    const digest = digestOf(source);
    if (approvals.digests.includes(digest)) {
      if (dockerfile !== undefined) options.build = { ...options.build, file: await store.pinDockerfile(dockerfile) };
      return { options: merged(options), notices: [], hasProjectModel: options.model && true };
    }
    if (!file) {
      const changed = 'The proposed image and setup have changed, so they are left out. Run `sandporch approve`.';
      const notices = approvals.digests.length > 0 ? [changed] : [];
      return { options: merged({}), pending: toPending(source, []), notices };
    }

    const onHost = isHostMode(asked.sandbox ?? user.sandbox);
    const { free, withheld } = splitByTrust(options, { user, onHost });
    const wanted = approvals.wantedOnHost === digest;
    if (withheld.length === 0) {
      return { options: merged(free), pending: wanted ? toPending(source, []) : undefined, notices: [] };
    }
    if (onHost && !wanted) await store.markWantedOnHost(project.root, digest);
    const notice =
      `Left out of ${printable(file)} until you approve its present content: ${withheld.join(', ')}. ` +
      'Run `sandporch approve` to review it.';
    return { options: merged(free), pending: toPending(source, withheld), notices: [notice] };
  }

  async function approve(project: ProjectFolders, digest: string, env: Environment): Promise<void> {
    const [source, mcp] = await Promise.all([readProject(project, { env }), projectServers(project, env)]);
    const settings = source ? digestOf(source) : '';
    // What was shown is the settings, the servers or both.
    const shown = new Map([
      [settings, [settings]],
      [digestOf(['', mcp.digest]), [mcp.digest]],
      [digestOf([settings, mcp.digest]), [settings, mcp.digest]],
    ])
      .get(digest)
      ?.filter(Boolean);
    if (!shown?.length) {
      throw new SandporchError(
        'conflict',
        'The settings changed after they were shown. Run `sandporch approve` again.',
      );
    }
    for (const one of shown) await store.addDigest(project.root, one);
  }

  async function approved(project: ProjectFolders, env: Environment): Promise<Approvals['settings']> {
    const { digests } = store.read(project.root);
    if (digests.length === 0) return undefined;
    // A file that no longer parses must not hide the approval of its earlier content.
    const source = await readProject(project, { env }).catch(() => undefined);
    const mcp = await projectServers(project, env).catch(() => undefined);
    const servers = mcp?.isApproved ? mcp.servers.map(describeServer) : [];
    if (!source || !digests.includes(digestOf(source))) return { file: servers[0] && mcp?.files[0], lines: servers };
    return { file: source.file, lines: [...servers, ...toPending(source, []).lines] };
  }

  return {
    resolve,
    mcpServers,
    approve,
    approved,
    withdraw: (root) => store.withdrawDigests(root),
    hostGrants: (root) => store.hostGrants(root),
    grantHost: (root, grant) => store.addHost(root, grant),
    withdrawHosts: (root, host) => store.withdrawHosts(root, host),
    suggestCheck,
    setupCacheKey,
  };
}

/** A file's commands run in its own folder, also when the session starts below that. */
function runInSettingsFolder(options: Options, levels: number): Options {
  if (levels === 0) return options;
  const there = (command: string): string => `cd ${Array(levels).fill('..').join('/')}; ${command}`;
  const { setup, checks, services, hooks } = options;
  return {
    ...options,
    setup: setup && there(setup),
    checks: checks?.map(there),
    hooks: hooks && joinHooks([hooks], (hook) => ({ ...hook, command: there(hook.command) })),
    services: services?.map(({ command, ready, ...rest }) => ({
      ...rest,
      command: there(command),
      ready: typeof ready === 'string' ? there(ready) : ready,
    })),
  };
}

async function readNearestSettings({ root, dir }: ProjectFolders, reading: ReadOptions): Promise<Source | undefined> {
  for (const folder of pathsUpTo(root, dir)) {
    const source = await readSettings(join(folder, '.sandporch'), { ...reading, root });
    if (source) return source;
  }
  return undefined;
}

/** The nearest settings file from `dir` up, or else a proposal. */
async function readProject({ root, dir }: ProjectFolders, reading: ReadOptions): Promise<Source | undefined> {
  const source = await readNearestSettings({ root, dir }, reading);
  if (!source) return propose(root, dir);
  const { sandbox, image, build } = source.options;
  if (!sandbox || !capabilitiesOf(sandbox).buildsImage || image || build) return source;
  const devcontainer = await readDevcontainer(root, await foldersUpTo(root, dir));
  return { ...source, ...devcontainer, options: { ...source.options, ...devcontainer?.options } };
}

function toPending(source: Source, withheld: SettingKey[]): PendingSettings {
  const recipe = source.dockerfile?.split(/\r?\n/).filter((line) => line.trim() !== '') ?? [];
  const shown = recipe.slice(0, MAX_DOCKERFILE_LINES).map((line) => `Dockerfile: ${line.replaceAll('\t', ' ')}`);
  if (recipe.length > shown.length)
    shown.push(`The Dockerfile has ${recipe.length - shown.length} more lines. Read it.`);
  const lines = [...describeOptions(source.options, withheld), ...shown].map(printable);
  return { digest: digestOf(source), file: source.file, lines };
}
