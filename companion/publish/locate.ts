import { SandporchError } from '../protocol/errors';
import { FORGE_KINDS } from '../protocol/forges';
import { parseAddress } from './address';
import type { ProjectClient } from './client';
import { tokenHost } from './credentials';
import type { Destination } from './destination';
import { FORGE_TYPES, kindOfHost } from './forges';
import { listRemotes } from './remote';

const PAGE = /^(.+?)(?:\/-)?\/(issues|work_items|pulls?|merge_requests)\/([1-9]\d{0,8})(?:\/[\w/.-]*)?$/;
/** By convention, the remote of the repository that `origin` is a fork of. */
export const UPSTREAM = 'upstream';

/** The repository that holds the project's issues and pull requests. What is public there can be read with no token. */
export async function mainRepository(client: ProjectClient): Promise<Destination> {
  const remotes = await listRemotes(client.tools);
  const remote =
    client.request.target.remote ?? [UPSTREAM, 'origin', ...remotes.keys()].find((name) => remotes.has(name));
  if (remote) return client.destination({ remote, createRepository: false }, { mayBeAnonymous: true });
  throw new SandporchError('usage', 'The project has no remote. Give the address of the issue or pull request.');
}

/** The repository and the number that a number or a page's address stands for. */
export async function locate(
  client: ProjectClient,
  reference: string,
  what: 'issue' | 'pull request',
): Promise<{ destination: Destination; number: number }> {
  if (!reference.includes('/'))
    return { destination: await mainRepository(client), number: Number(reference.replace(/^[#!]/, '')) };
  const url = URL.canParse(reference) ? new URL(reference) : undefined;
  const [, path, kind, number] = PAGE.exec(url?.pathname ?? '') ?? [];
  const wanted = url && path ? parseAddress(url.origin + path, '/').hosted : undefined;
  if (!url || !wanted) throw new SandporchError('usage', `${reference} is not the address of any ${what}.`);
  if ((kind === 'issues' || kind === 'work_items') !== (what === 'issue')) {
    const other = what === 'issue' ? 'a pull request. Pass it with --pr' : 'an issue. Pass it with --issue';
    throw new SandporchError('usage', `${reference} is ${other}.`);
  }

  const { target, env } = client.request;
  let isUsersForge = kindOfHost(wanted.host) !== undefined || `${target.forgeUrl}/`.startsWith(`${wanted.origin}/`);
  const found = { number: Number(number) };
  for (const [remote, text] of await listRemotes(client.tools)) {
    const { hosted, transport } = parseAddress(text, '/');
    if (!hosted || (transport === 'ssh' ? hosted.host !== wanted.host : hosted.origin !== wanted.origin)) continue;
    isUsersForge = true;
    // Over SSH, a path lacks the folder that the site may be in.
    const folder = transport === 'ssh' ? wanted.path.slice(0, -hosted.path.length) : [];
    if ([...folder, ...hosted.path].join('/').toLowerCase() !== wanted.path.join('/').toLowerCase()) continue;
    const forgeUrl = transport === 'ssh' ? [wanted.origin, ...folder].join('/') : undefined;
    return {
      ...found,
      destination: client.destination({ remote, forgeUrl, createRepository: false }, { mayBeAnonymous: true }),
    };
  }

  // Anyone can send a link. A token that names no server goes only to one that the project already uses.
  const untied = FORGE_KINDS.filter((one) => !isUsersForge && !tokenHost({ kind: one, url: wanted.origin }, env));
  const hidden = untied.flatMap((one) => FORGE_TYPES[one].tokenVariables(wanted.origin).names);
  const access = { mayBeAnonymous: true, env: { ...env, ...Object.fromEntries(hidden.map((name) => [name, ''])) } };
  const elsewhere = {
    remote: `${wanted.origin}${path}.git`,
    forge: undefined,
    forgeUrl: undefined,
    createRepository: false,
  };
  return { ...found, destination: client.destination(elsewhere, access) };
}
