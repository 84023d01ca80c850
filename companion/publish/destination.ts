import { SandporchError } from '../protocol/errors';
import { parseAddress } from './address';
import { Api, basicLogin, type Credential, encodePath } from './api';
import { findCredential, noTokenError } from './credentials';
import { FORGE_TYPES, kindOfHost } from './forges';
import type { RepositoryName, Site } from './forges/types';
import type { UserTools } from './git';
import type { Http } from './http';
import type { Redactor } from './redact';
import { findRemote, listRemotes, noSuchRemote, Remote, type RemoteSpec } from './remote';
import { descriptionFor, type Hosted, openRepository, ownRepositoryName } from './repository';
import { findSite, repositoryNameOn, webUrlOf } from './site';
import type { ProjectRequest } from './types';

/** Where a request goes: the remote and the forge behind it. The forge is looked up once, and only when needed. */
export class Destination {
  private remote?: Remote;
  private foundSite?: Promise<Site>;
  private foundCredential?: Promise<Credential | undefined>;
  private foundForge?: Promise<Hosted>;

  constructor(
    private readonly request: ProjectRequest,
    private readonly tools: UserTools,
    private readonly http: Http,
    private readonly redactor: Redactor,
  ) {}

  /** The remote in the project's git settings, or the address that the user gave. It asks no server. */
  async namedRemote(): Promise<Remote | undefined> {
    const spec = await findRemote(this.request, this.tools);
    if (spec) return (this.remote = this.connect(spec));
    const { createRepository, forge, forgeUrl } = this.request.target;
    if (createRepository || forge || forgeUrl) return undefined;
    throw await noSuchRemote('origin', this.tools);
  }

  /** For a project with no remote: the user's repository of its name, unless that holds something else. */
  async remoteByName(): Promise<Remote> {
    const { site, repository } = await this.forge();
    const url = `${webUrlOf(site, repository)}.git`;
    const remote = (this.remote = this.connect({ handle: url, url }));
    if (repository.description.includes(descriptionFor(this.request.root))) return remote;
    const commits = [...(await remote.refs()).values()];
    const known = await this.tools.git(['cat-file', '--batch-check'], {
      input: commits.map((id) => `${id}\n`).join(''),
    });
    if (commits.length === 0 ? repository.isPrivate : / commit /.test(known.stdout)) return remote;
    const what = commits.length === 0 ? 'is public' : 'may hold another project';
    throw new SandporchError('conflict', `${url} exists and ${what}. Name it, or a new address, with --remote.`);
  }

  /** The remote's name or address, as the user would give it. */
  get remoteHandle(): string {
    return this.remote?.spec.handle ?? this.request.target.remote ?? 'origin';
  }

  async requireRemote(): Promise<Remote> {
    return this.remote ?? (await this.namedRemote()) ?? this.remoteByName();
  }

  /** Another repository on the same forge: by the user's own remote for it, or else reached in the same way. */
  async remoteFor(other: RepositoryName): Promise<Remote> {
    const { address, spec } = await this.requireRemote();
    const site = await this.site();
    for (const [handle, url] of await listRemotes(this.tools)) {
      const theirs = parseAddress(url, this.request.root);
      const isOnSite =
        theirs.hosted && [address.hosted?.origin, new URL(site.url).origin].includes(theirs.hosted.origin);
      if (isOnSite && isSameRepository(repositoryNameOn(site, theirs), other)) return this.connect({ handle, url });
    }
    const { owner, name } = repositoryNameOn(site, address);
    const beforePath = spec.url.slice(0, spec.url.lastIndexOf(`${owner}/${name}`));
    const url =
      address.transport === 'ssh' ? `${beforePath}${other.owner}/${other.name}.git` : `${webUrlOf(site, other)}.git`;
    return this.connect({ handle: url, url });
  }

  forge(): Promise<Hosted> {
    return (this.foundForge ??= this.openForge());
  }

  /** The branch's page, or else its address as `URL#BRANCH`. */
  async branchUrl(remote: Remote, branch: string): Promise<string> {
    const site = await this.siteBehind(remote);
    if (!site) return `${remote.address.shown}#${branch}`;
    const page = webUrlOf(site, repositoryNameOn(site, remote.address));
    return `${page}/${FORGE_TYPES[site.kind].branchPath}/${encodePath(...branch.split('/'))}`;
  }

  /** The forge that the remote is on, if any. It needs no token. */
  async siteBehind({ address: { hosted, transport } }: Remote): Promise<Site | undefined> {
    if (!hosted) return undefined;
    const { forge, forgeUrl } = this.request.target;
    const named = forge ?? forgeUrl ?? kindOfHost(hosted.host);
    // A plain push over SSH is no reason to call on a web server.
    return this.foundSite || named || transport === 'http' ? this.site().catch(() => undefined) : undefined;
  }

  private connect(spec: RemoteSpec): Remote {
    const fallback = async (): Promise<Credential | undefined> => {
      const site = await this.site().catch(() => undefined);
      return site && isOn(site, spec.url) ? this.credential() : undefined;
    };
    return new Remote(spec, this.request, this.tools, fallback);
  }

  private async openForge(): Promise<Hosted> {
    const { root, target } = this.request;
    const remote = this.remote ?? (await this.namedRemote());
    const site = await this.site();
    const named = remote && repositoryNameOn(site, remote.address);
    const type = FORGE_TYPES[site.kind];
    const api = new Api(site.url, type, await this.credential(), this.http);
    const connection = { site, type, api, forge: type.connect(api) };
    const name = named ?? (await ownRepositoryName(connection, root));
    const create = target.createRepository ? { description: descriptionFor(root) } : undefined;
    return { ...connection, repository: await openRepository(connection, name, create) };
  }

  site(): Promise<Site> {
    return (this.foundSite ??= findSite(this.request.target, this.remote?.address, this.tools, this.http));
  }

  private credential(): Promise<Credential | undefined> {
    return (this.foundCredential ??= this.site().then(async (site) => {
      const pushUrl = this.remote?.spec.url;
      const url = pushUrl && isOn(site, pushUrl) ? pushUrl : site.url;
      const credential = await findCredential(site, url, this.tools, this.request.env);
      if (credential) this.redactor.hide(basicLogin(credential), credential.secret);
      else if (!this.request.mayBeAnonymous) throw noTokenError(site);
      return credential;
    }));
  }
}

function isSameRepository(a: RepositoryName, b: RepositoryName): boolean {
  return `${a.owner}/${a.name}`.toLowerCase() === `${b.owner}/${b.name}`.toLowerCase();
}

function isOn(site: Site, url: string): boolean {
  return URL.canParse(url) && new URL(url).origin === new URL(site.url).origin;
}
