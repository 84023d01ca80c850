import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { IncomingHttpHeaders } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { expect } from 'vitest';
import { afterThisTest, sh, tempDir } from '../support/folders';
import { operations } from './github-api.json';

type Operation = keyof typeof operations;
type Fault = { status: number; headers?: Record<string, string>; json?: object; after?: boolean };

export const TOKEN = 'ghp_standInToken';

function fieldsOf(value: any, prefix = ''): string[] {
  return Object.entries(value ?? {}).flatMap(([name, inner]) =>
    typeof inner === 'object' ? fieldsOf(inner, `${prefix}${name}.`) : `${prefix}${name}:${typeof inner}`,
  );
}

/** A stand-in for a GitHub server. The test fails if a request or a reply departs from the published description. */
export async function startGitHub() {
  const dir = tempDir();
  sh(
    dir,
    'openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=forge -addext subjectAltName=IP:127.0.0.1',
  );
  const state = { repositories: [] as any[], pulls: [] as any[], releases: [] as any[], assets: [] as any[] };
  /** Each is used once. With `after`, the request takes effect all the same. */
  const faults: Partial<Record<Operation, Fault[]>> = {};
  const departures: string[] = [];
  const called = new Set<string>();
  let ids = 1000;
  const add = (list: any[], item: object) => list[list.push({ id: ++ids, ...item }) - 1];
  const create = (login: string, body: any) =>
    add(state.repositories, { ...body, owner: { login }, default_branch: 'main' });

  const releaseOf = (id?: string) => state.releases.find((release) => release.id === Number(id));

  const handlers: Record<Operation, (parts: string[], body: any, query: URLSearchParams) => any> = {
    'GET /user': () => ({ login: 'owner' }),
    'POST /user/repos': (_, body) => create('owner', body),
    'POST /orgs/{org}/repos': ([org], body) => create(org!, body),
    'GET /repos/{owner}/{repo}': ([owner, name]) =>
      state.repositories.find((r) => r.owner.login === owner && r.name === name),
    'GET /repos/{owner}/{repo}/pulls': ([owner], _, query) =>
      state.pulls.filter(
        (pull) => pull.state === query.get('state') && query.get('head') === `${owner}:${pull.head.ref}`,
      ),
    'POST /repos/{owner}/{repo}/pulls': (_, { head, base, body }) => {
      const number = state.pulls.length + 1;
      const { id, name, owner } = state.repositories.at(-1);
      const repo = { id, name, owner };
      return add(state.pulls, {
        number,
        html_url: `${url}/pull/${number}`,
        body,
        state: 'open',
        head: { ref: head, sha: '', repo },
        base: { ref: base },
      });
    },
    'PATCH /repos/{owner}/{repo}/pulls/{pull_number}': ([, , number], body) =>
      Object.assign(state.pulls[+number! - 1], body),
    'GET /repos/{owner}/{repo}/releases': () => state.releases,
    'POST /repos/{owner}/{repo}/releases': ([owner, name], { tag_name, body, draft = false }) => {
      const upload_url = `${url}/api/uploads/repos/${owner}/${name}/releases/${ids + 1}/assets{?name,label}`;
      const html_url = `${url}/releases/${draft ? 'untagged-1a2b' : tag_name}`;
      return add(state.releases, { tag_name, body, draft, html_url, upload_url });
    },
    'PATCH /repos/{owner}/{repo}/releases/{release_id}': ([, , id], changes) => {
      const release = Object.assign(releaseOf(id), changes);
      return Object.assign(release, { html_url: `${url}/releases/${release.tag_name}` });
    },
    'GET /repos/{owner}/{repo}/releases/{release_id}/assets': () => state.assets,
    'POST /repos/{owner}/{repo}/releases/{release_id}/assets': (_, bytes, query) =>
      add(state.assets, { name: query.get('name'), size: bytes.length, state: 'uploaded' }),
    'DELETE /repos/{owner}/{repo}/releases/assets/{asset_id}': ([, , id]) => {
      state.assets = state.assets.filter((asset) => asset.id !== +id!);
      return null;
    },
  };

  function answer(
    method: string,
    { pathname, searchParams: query }: URL,
    headers: IncomingHttpHeaders,
    bytes: Buffer,
  ): Fault {
    if (!pathname.startsWith('/api/') || pathname === '/api/healthz') return { status: 404 };
    if (pathname === '/api/v3/meta') return { status: 401, headers: { 'x-github-enterprise-version': '3.17.0' } };
    if (headers.authorization !== `Bearer ${TOKEN}`)
      return { status: 401, json: { message: `Bad: ${headers.authorization}` } };
    const line = `${method} ${pathname.replace(/^\/api\/(v3|uploads)/, '')}`;
    const match = (name: string) => new RegExp(`^${name.replace(/\{\w+\}/g, '([^/]+)')}$`).exec(line);
    const name = Object.keys(operations).find(match) as Operation | undefined;
    const allow = (what: string, used: string[], known: string[]) =>
      departures.push(...used.filter((one) => !known.includes(one)).map((one) => `${line}: ${what} ${one}`));
    if (!name) return { status: departures.push(line) && 404 };
    called.add(name);
    const described = operations[name];
    const isUpload = method === 'POST' && name.endsWith('/assets');
    const body = isUpload ? bytes : JSON.parse(bytes.toString() || '{}');
    if (isUpload !== pathname.startsWith('/api/uploads')) departures.push(`${line}: wrong server`);
    allow(
      'header',
      ['user-agent', 'x-github-api-version', ...(isUpload ? ['content-length', 'content-type'] : [])],
      Object.keys(headers),
    );
    allow('parameter', [...query.keys()], described.query);
    allow('missing', described.required, isUpload ? [] : Object.keys(body));
    allow('field', isUpload ? [] : fieldsOf(body), described.body);
    if (!isUpload && body.body?.length > 65_536) return { status: 422, json: { message: 'Body is too long' } };

    // As with immutable releases turned on.
    if (isUpload && !releaseOf(match(name)![3]).draft)
      return { status: 422, json: { message: 'Cannot upload assets to an immutable release' } };

    const fault = faults[name]?.shift();
    if (fault && !fault.after) return fault;
    const json = handlers[name](match(name)!.slice(1), body, query);
    allow(
      'reply',
      [json].flat().flatMap((item) => fieldsOf(item)),
      described.reply,
    );
    if (fault || json === undefined) return fault ?? { status: 404, json: { message: 'Not Found' } };
    if (!Array.isArray(json)) return { status: described.status, json };
    const size = Math.min(100, Number(query.get('per_page') ?? 30));
    const end = Number(query.get('page') ?? 1) * size;
    return {
      status: 200,
      json: json.slice(end - size, end),
      headers: end < json.length ? { link: `<${url}>; rel="next"` } : {},
    };
  }

  const [key, cert] = ['key', 'cert'].map((name) => readFileSync(join(dir, name)));
  const server = createServer({ key, cert }, async (request, response) => {
    const { status, headers, json } = answer(
      request.method!,
      new URL(request.url!, url),
      request.headers,
      await buffer(request),
    );
    response.writeHead(status, headers).end(json ? JSON.stringify(json) : undefined);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url: string = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
  afterThisTest(() => {
    server.close().closeAllConnections();
    expect(departures).toEqual([]);
  });
  return { url, state, faults, called, certificate: join(dir, 'cert') };
}
