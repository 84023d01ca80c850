import { SandporchError } from '../protocol/errors';
import { Api, basicLogin, encodePath } from './api';
import { findCredential, noTokenError } from './credentials';
import { FORGE_TYPES, kindOfHost } from './forges';
import type { Site } from './forges/types';
import type { UserTools } from './git';
import type { Http } from './http';
import type { Redactor } from './redact';
import { findRemote, noSuchRemote, Remote, type RemoteSpec } from './remote';
import { descriptionFor, type Hosted, openRepository, ownRepositoryName } from './repository';
import { findSite, repositoryNameOn, webUrlOf } from './site';
import type { Credential, ProjectRequest } from './types';

/** Where a request goes: the remote and the forge behind it. The forge is looked up once, and only when needed. */
export class Destination {
  private remote?: Remote;
  private foundSite?: Promise<Site>;
  private foundCredential?: Promise<Credential>;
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
    if (spec) return this.use(spec);
    const { createRepository, forge, forgeUrl } = this.request.target;
    if (createRepository || forge || forgeUrl) return undefined;
    throw await noSuchRemote('origin', this.tools);
  }

  /** For a project with no remote: the user's repository of its name, unless that holds something else. */
  async remoteByName(): Promise<Remote> {
    const { site, repository } = await this.forge();
    const url = `${webUrlOf(site, repository)}.git`;
    const remote = this.use({ handle: url, url });
    if (repository.description.includes(descriptionFor(this.request.root))) return remote;
    const commits = [...(await remote.refs()).values()];
    const known = await this.tools.git(['cat-file', '--batch-check'], {
      input: commits.map((id) => `${id}\n`).join(''),
    });
    if (commits.length === 0 ? repository.isPrivate : / commit /.test(known.stdout)) return remote;
    const what = commits.length === 0 ? 'is public' : 'may hold another project';
    throw new SandporchError('conflict', `${url} exists and ${what}. Name it, or a new address, with --remote.`);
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

  private use(spec: RemoteSpec): Remote {
    const fallback = async (): Promise<Credential | undefined> => {
      const site = await this.site().catch(() => undefined);
      return site && isOn(site, spec.url) ? this.credential() : undefined;
    };
    return (this.remote = new Remote(spec, this.request, this.tools, fallback));
  }

  private async openForge(): Promise<Hosted> {
    const { root, target } = this.request;
    const { remote } = this;
    const site = await this.site();
    const named = remote && repositoryNameOn(site, remote.address);
    const type = FORGE_TYPES[site.kind];
    const api = new Api(site.url, type, await this.credential(), this.http);
    const connection = { site, type, api, forge: type.connect(api) };
    const name = named ?? (await ownRepositoryName(connection, root));
    const create = target.createRepository ? { description: descriptionFor(root) } : undefined;
    return { ...connection, repository: await openRepository(connection, name, create) };
  }

  private site(): Promise<Site> {
    return (this.foundSite ??= findSite(this.request.target, this.remote?.address, this.tools, this.http));
  }

  private credential(): Promise<Credential> {
    return (this.foundCredential ??= this.site().then(async (site) => {
      const pushUrl = this.remote?.spec.url;
      const url = pushUrl && isOn(site, pushUrl) ? pushUrl : site.url;
      const credential = await findCredential(site, url, this.tools, this.request.env);
      if (!credential) throw noTokenError(site);
      this.redactor.hide(basicLogin(credential), credential.secret);
      return credential;
    }));
  }
}

function isOn(site: Site, url: string): boolean {
  return URL.canParse(url) && new URL(url).origin === new URL(site.url).origin;
}
