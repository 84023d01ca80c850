import { createHash } from 'node:crypto';
import { basename } from 'node:path';
import { SandporchError } from '../protocol/errors';
import { type Api, unlessStatus } from './api';
import { noTokenError } from './credentials';
import type { Forge, ForgeType, Repository, RepositoryName, Site } from './forges/types';

/** A forge that can be called, as the user or with no log-in. */
export interface Connection {
  site: Site;
  type: ForgeType;
  api: Api;
  forge: Forge;
}

/** A repository, and the forge that it is on. */
export interface Hosted extends Connection {
  repository: Repository;
}

/** Where a project with no remote goes: the user's own account, under its folder's name. */
export async function ownRepositoryName({ api, forge }: Connection, root: string): Promise<RepositoryName> {
  const plain = basename(root).normalize('NFKD').replace(/\p{M}/gu, '');
  const name = plain.replace(/[^\w.-]+|\.{2,}/g, '-').replace(/^[.-]+|([.-]|\.git|\.wiki)+$/g, '');
  const { login } = await api.retry(() => forge.currentUser());
  return { owner: login, name: name.slice(0, 100) || 'project' };
}

/** Tells a repository that was created for this folder from one that only has its name. */
export function descriptionFor(root: string): string {
  return `Created by Sandporch (${createHash('sha256').update(root).digest('hex').slice(0, 12)})`;
}

/** With `create`, a repository that is absent is created, as a private one. */
export function openRepository(
  { api, forge, site }: Connection,
  name: RepositoryName,
  create?: { description: string },
): Promise<Repository> {
  return api.retry(async () => {
    const found = await unlessStatus(forge.repository(name), 404, ...(api.isLoggedIn ? [] : [401, 403]));
    if (found) return found;
    if (create) return forge.createRepository(name, create.description);
    if (!api.isLoggedIn) throw noTokenError(site);
    throw new SandporchError(
      'not-found',
      `${site.url} has no repository ${name.owner}/${name.name} that the token may see. Check the address and the token, or publish with --create-repository.`,
    );
  });
}
