import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { IncomingHttpHeaders } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { expect } from 'vitest';
import { afterThisTest, sh, tempDir } from '../support/folders';

export const TOKEN = 'ghp_standInToken';
export const PNG = Buffer.from('89504e470d0a1a0a00', 'hex');

/** A reply that is not the described JSON. */
export class Answer {
  constructor(readonly reply: Fault) {}
}
/** With `after`, the request takes effect all the same. */
export type Fault = {
  status: number;
  headers?: Record<string, string>;
  json?: object;
  bytes?: Buffer;
  after?: boolean;
};
export type Handler = (parts: string[], body: any, query: URLSearchParams) => any;

interface Described {
  status: number;
  query: string[];
  required: string[];
  body: string[];
  reply: string[];
}

export interface StandIn<Operation extends string> {
  operations: Record<Operation, Described>;
  handlers: Record<Operation, Handler>;
  root: RegExp;
  /** Fields that the forge sends and its description lacks, or gives another type. */
  undescribed?: RegExp;
  /** Answers what is not part of the API. */
  site(path: string, headers: IncomingHttpHeaders, body: Buffer): Fault | undefined;
  /** Says what else is wrong with a request. */
  check?(name: Operation, path: string, headers: IncomingHttpHeaders): string[];
}

function fieldsOf(value: any, path = ''): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => fieldsOf(item, path));
  if (typeof value !== 'object') return value === undefined ? [] : [`${path}:${typeof value}`];
  return Object.entries(value ?? {}).flatMap(([name, inner]) => fieldsOf(inner, path ? `${path}.${name}` : name));
}

/** A stand-in for a forge. The test fails if a request or a reply departs from the published description. */
export async function serveDescribed<Operation extends string>(standIn: StandIn<Operation>) {
  const { operations, handlers, root, undescribed } = standIn;
  const dir = tempDir();
  sh(
    dir,
    'openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=forge -addext subjectAltName=IP:127.0.0.1,DNS:localhost',
  );
  /** Each is used once. */
  const faults: Partial<Record<Operation, Fault[]>> = {};
  const departures: string[] = [];
  const called = new Set<string>();
  const statuses: number[] = [];

  function answer(
    method: string,
    { pathname, searchParams: query }: URL,
    headers: IncomingHttpHeaders,
    bytes: Buffer,
  ): Fault {
    const outside = standIn.site(pathname, headers, bytes);
    if (outside || !root.test(pathname)) return outside ?? { status: 404 };
    if (headers.authorization !== `Bearer ${TOKEN}`)
      return { status: 401, json: { message: `Bad: ${headers.authorization}` } };
    const line = `${method} ${pathname.replace(root, '/')}`;
    const match = (name: string) => new RegExp(`^${name.replace(/\{\w+\}/g, '([^/]+)')}$`).exec(line);
    const name = Object.keys(operations).find(match) as Operation | undefined;
    const allow = (what: string, used: string[], known: string[]) =>
      departures.push(...used.filter((one) => !known.includes(one)).map((one) => `${name}: ${what} ${one}`));
    if (!name) return { status: departures.push(line) && 404 };
    called.add(name);
    const described = operations[name];
    const isUpload = headers['content-type'] === 'application/octet-stream';
    const body = isUpload ? bytes : JSON.parse(bytes.toString() || '{}');
    departures.push(...(standIn.check?.(name, pathname, headers) ?? []));
    allow('parameter', [...query.keys()], described.query);
    allow('missing', isUpload ? [] : described.required, Object.keys(isUpload ? {} : body));
    allow('field', isUpload ? [] : fieldsOf(body), described.body);
    if (!isUpload && body.body?.length > 65_536) return { status: 422, json: { message: 'Body is too long' } };

    const fault = faults[name]?.shift();
    if (fault && !fault.after) return fault;
    const json = handlers[name](match(name)!.slice(1).map(decodeURIComponent), body, query);
    if (json instanceof Answer) return json.reply;
    allow(
      'reply',
      fieldsOf(json).filter((field) => !undescribed?.test(field)),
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
    const { status, headers, json, bytes } = answer(
      request.method!,
      new URL(request.url!, url),
      request.headers,
      await buffer(request),
    );
    const content = json ? JSON.stringify(json) : (bytes ?? '');
    const etag = `"${createHash('sha1').update(content).digest('hex')}"`;
    const isUnchanged = status === 200 && request.headers['if-none-match'] === etag;
    statuses.push(isUnchanged ? 304 : status);
    response.writeHead(statuses.at(-1)!, { ...headers, etag }).end(isUnchanged ? undefined : content);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url: string = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
  afterThisTest(() => {
    server.close().closeAllConnections();
    expect([...new Set(departures)]).toEqual([]);
  });
  return { url, faults, called, statuses, certificate: join(dir, 'cert') };
}

/** What other people do on a forge, in the same terms for each stand-in. Only `writer` has write access. */
export interface People {
  addRepository(owner: string, canPush: boolean): void;
  /** Each has a picture. */
  addIssue(title: string): void;
  comment(by: string, body: string, lines?: [path: string, first: number, last: number]): void;
  failJob(commit: string, log: string): void;
  merge(): void;
  /** What has been posted, each with its thread if it is in one. */
  replies(): { thread?: string; body: string }[];
  statuses(): string[];
  body(): string;
}
