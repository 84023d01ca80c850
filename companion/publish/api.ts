import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { SandporchError } from '../protocol/errors';
import { LIMITS } from '../protocol/limits';
import type { Http, Outgoing, Reply } from './http';

const MAX_REDIRECTS = 3;
const MAX_FAULTS = 3;
const FIRST_PAUSE_MS = 200;
const MAX_PAUSE_MS = 2000;

/** Only what a browser may safely open. */
export const WebUrl = z.url({ protocol: /^https?$/ });

const ErrorBody = z.object({
  /** GitLab's may be a list, or messages by field. */
  message: z.union([z.string(), z.json().transform((value) => JSON.stringify(value))]).optional(),
  error: z.string().optional().catch(undefined),
  errors: z
    .array(z.union([z.string(), z.object({ field: z.string(), code: z.string(), message: z.string() }).partial()]))
    .nullish()
    .catch(undefined),
});

export class ForgeError extends SandporchError {
  constructor(
    readonly status: number,
    message: string,
    /** Set if the forge limits the rate. */
    readonly waitSeconds?: number,
  ) {
    super('failed', message);
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ForgeError {
  return error instanceof ForgeError && statuses.includes(error.status);
}

/** A release's tag belongs to another release, or did. */
export class TagTakenError extends ForgeError {
  constructor({ status, message }: ForgeError) {
    super(status, message);
  }
}

/** The result, or undefined if the forge refuses with one of these statuses. A rate limit is still thrown. */
export function unlessStatus<T>(request: Promise<T>, ...statuses: number[]): Promise<T | undefined> {
  return request.catch((error: unknown) => {
    if (hasStatus(error, ...statuses) && error.waitSeconds === undefined) return undefined;
    throw error;
  });
}

export interface Credential {
  /** Absent for a bare token. */
  username?: string;
  secret: string;
  /** Where it came from, for messages. */
  source: string;
}

/** How the REST APIs of forges differ below the level of their calls. */
export interface ApiDialect {
  apiRoot(siteUrl: string): string;
  /** A second server that may be sent the token. */
  uploadOrigin?(siteUrl: string): string;
  headers: Record<string, string>;
  authorization(credential: Credential): string;
  /** The query that asks for the largest page. */
  pageSize: Record<string, string>;
}

type Method = 'POST' | 'PATCH' | 'PUT';
type Headers = Record<string, string>;

/** A forge's REST API: logging in, pages, rate limits, retries and error messages. */
export class Api {
  readonly root: string;
  /** What the last answer said of the rate limit. `resetsAt` is in milliseconds since 1970. */
  quota?: { remaining: number; resetsAt: number };
  /** How many requests have counted against it. */
  countedRequests = 0;
  /** Answers by address. Asking whether one has changed does not count against GitHub's rate limit. */
  private readonly cache = new Map<string, Reply>();

  constructor(
    readonly siteUrl: string,
    private readonly dialect: ApiDialect,
    /** Without one, only what is public can be read. */
    private readonly credential: Credential | undefined,
    private readonly http: Http,
  ) {
    this.root = dialect.apiRoot(siteUrl);
  }

  get isLoggedIn(): boolean {
    return this.credential !== undefined;
  }

  async get<T>(path: string, shape: z.ZodType<T>, headers?: Headers): Promise<T> {
    return this.parse((await this.getCached(path, headers)).json, shape);
  }

  async write<T>(method: Method, path: string, content: object, shape: z.ZodType<T>): Promise<T> {
    const outgoing = { method, headers: { 'content-type': 'application/json' }, body: JSON.stringify(content) };
    return this.parse((await this.send(`${this.root}/${path}`, outgoing)).json, shape);
  }

  /** A write whose answer is not needed. */
  async change(method: Method, path: string, content: object): Promise<void> {
    await this.write(method, path, content, z.unknown());
  }

  async delete(path: string): Promise<void> {
    await this.send(`${this.root}/${path}`, { method: 'DELETE' });
  }

  /** The items of a list, page by page, for as long as the caller reads. `field` holds them if a page is an object. */
  async *list<T>(
    path: string,
    query: Record<string, string>,
    item: z.ZodType<T>,
    { field, headers }: { field?: string; headers?: Headers } = {},
  ): AsyncGenerator<T> {
    for (let page = 1, seen = 0; page <= LIMITS.forgePages; page++) {
      const parameters = new URLSearchParams({ ...query, ...this.dialect.pageSize, page: String(page) });
      const reply = await this.getCached(`${path}?${parameters}`, headers);
      const whole = field ? this.parse(reply.json, z.record(z.string(), z.unknown())) : undefined;
      const items = this.parse(whole && field ? (whole[field] ?? []) : reply.json, z.array(item));
      yield* items;
      seen += items.length;
      // Some of Gitea's lists give only their total.
      const total = Number(reply.headers['x-total-count'] ?? whole?.total_count);
      if (!reply.headers.link?.includes('rel="next"') && !(items.length > 0 && seen < total)) return;
    }
    throw new SandporchError('too-large', `${path} has over ${LIMITS.forgePages} pages. Do this step on the forge.`);
  }

  /** A CI job's log, or its end if it is very long. Undefined if it has expired or the user may not read it. */
  async readLog(path: string): Promise<string | undefined> {
    return (await unlessStatus(this.download(`${this.root}/${path}`, true), 403, 404, 410))?.toString();
  }

  /** A file that the forge may hand over to its storage servers, which get no token. */
  async download(address: string, keepsTail = false): Promise<Buffer> {
    let url = new URL(address);
    for (let redirects = 0; ; redirects++) {
      const headers = this.mayGetToken(url) ? this.headers() : {};
      const reply = await this.http.send(url, { headers: { accept: '*/*', ...headers }, keepsTail });
      const {
        status,
        headers: { location },
      } = reply;
      if (status < 300) return reply.bytes;
      if (status >= 400 || !location || redirects >= MAX_REDIRECTS) throw this.errorFor(reply);
      url = new URL(location, url);
    }
  }

  /** Throws unless the request succeeds. Only a read follows redirects, as for a repository that was renamed. */
  async send(address: string, outgoing: Outgoing = {}, redirects = 0): Promise<Reply> {
    const url = new URL(address);
    if (!this.mayGetToken(url)) {
      const message = `${new URL(this.siteUrl).host} points to ${url.origin}, which gets no token. Check --forge-url.`;
      throw new SandporchError('refused', message);
    }
    const reply = await this.http.send(url, { ...outgoing, headers: { ...this.headers(), ...outgoing.headers } });
    const { status, headers } = reply;
    this.quota = quotaOf(reply) ?? this.quota;
    if (status !== 304) this.countedRequests++;
    if (status < 300 || status === 304) return reply;
    if (status < 400 && headers.location && !outgoing.method && redirects < MAX_REDIRECTS) {
      return this.send(new URL(headers.location, url).href, outgoing, redirects + 1);
    }
    throw this.errorFor(reply);
  }

  /**
   * Tries a step again after a server or network fault, a short rate limit, or an error that `isTemporary` accepts.
   * A write whose answer was lost may have happened, so the step must look before it creates.
   */
  async retry<T>(step: () => Promise<T>, isTemporary?: (error: unknown) => boolean): Promise<T> {
    const deadline = Date.now() + LIMITS.forgePatienceSeconds * 1000;
    for (let tries = 1, faults = 0; ; tries++) {
      try {
        return await step();
      } catch (error) {
        const asked = error instanceof ForgeError ? error.waitSeconds : undefined;
        const pause = Math.max((asked ?? 0) * 1000, Math.min(FIRST_PAUSE_MS * tries, MAX_PAUSE_MS));
        const again = isFault(error) ? ++faults < MAX_FAULTS : asked !== undefined || isTemporary?.(error);
        if (!again || Date.now() + pause > deadline) throw error;
        await sleep(pause, undefined, { signal: this.http.signal });
      }
    }
  }

  private async getCached(path: string, headers?: Headers): Promise<Reply> {
    const cached = this.cache.get(path);
    const condition = cached?.headers.etag ? { 'if-none-match': cached.headers.etag } : undefined;
    const reply = await this.send(`${this.root}/${path}`, { headers: { ...headers, ...condition } });
    if (reply.status === 304 && cached) return cached;
    // An unchanged full page says nothing of whether another now follows it.
    const isFull = Array.isArray(reply.json) && Object.values(this.dialect.pageSize).includes(`${reply.json.length}`);
    if (reply.headers.etag && !isFull) this.cache.set(path, reply);
    return reply;
  }

  private mayGetToken({ origin }: URL): boolean {
    return origin === new URL(this.root).origin || origin === this.dialect.uploadOrigin?.(this.siteUrl);
  }

  private headers(): Headers {
    const { dialect, credential } = this;
    return { ...dialect.headers, ...(credential && { authorization: dialect.authorization(credential) }) };
  }

  private parse<T>(json: unknown, shape: z.ZodType<T>): T {
    const parsed = shape.safeParse(json);
    if (parsed.success) return parsed.data;
    throw new SandporchError('failed', `${this.root} gave an unexpected answer. Check --forge and --forge-url.`);
  }

  private errorFor(reply: Reply): ForgeError {
    const { status } = reply;
    const { message, error, errors } = ErrorBody.safeParse(reply.json).data ?? {};
    const details = (errors ?? []).map((one) =>
      typeof one === 'string' ? one : (one.message ?? [one.field, one.code].join(' ').trim()),
    );
    const reason = [message, error, ...details].filter(Boolean).join(': ').replace(/\.$/, '');
    const answer = `${new URL(this.siteUrl).host} answered ${status}${reason && ` (${reason})`}.`;
    const wait = rateLimitWait(reply, reason);
    if (wait !== undefined) return new ForgeError(status, `${answer} Try again in ${Math.ceil(wait / 60)} min.`, wait);
    if (status >= 500) return new ForgeError(status, `${answer} Try again later.`);
    if (![401, 403, 404].includes(status) || !this.credential) return new ForgeError(status, answer);
    const token = `the token from ${this.credential.source}`;
    return new ForgeError(
      status,
      `${answer} ${status === 401 ? `Renew ${token}.` : `Check that ${token} may do this.`}`,
    );
  }
}

export function basicLogin({ username = '', secret }: Credential): string {
  return Buffer.from(`${username}:${secret}`).toString('base64');
}

export function encodePath(...parts: string[]): string {
  return parts.map(encodeURIComponent).join('/');
}

/** The first `limit` items. */
export async function collect<T>(items: AsyncIterable<T>, limit = Infinity): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) if (all.push(item) >= limit) break;
  return all;
}

/** Whether the server or the network failed, so that the same request may work later. */
export function isFault(error: unknown): boolean {
  return error instanceof ForgeError
    ? error.status >= 500
    : error instanceof SandporchError && error.code === 'network';
}

/** GitLab's headers lack the `x-`. */
function quotaOf({ headers }: Reply): Api['quota'] {
  const read = (name: string): number => Number(headers[`x-ratelimit-${name}`] ?? headers[`ratelimit-${name}`]);
  const [remaining, reset] = [read('remaining'), read('reset')];
  return remaining >= 0 && reset > 0 ? { remaining, resetsAt: reset * 1000 } : undefined;
}

/** In the order that GitHub prescribes: Retry-After, then the time of the reset, then a minute. */
function rateLimitWait(reply: Reply, reason: string): number | undefined {
  const { status, headers } = reply;
  if (status !== 403 && status !== 429) return undefined;
  if (/^\d+$/.test(headers['retry-after'] ?? '')) return Number(headers['retry-after']);
  const quota = quotaOf(reply);
  if (quota?.remaining === 0) return Math.max(1, (quota.resetsAt - Date.now()) / 1000);
  return status === 429 || /rate limit/i.test(reason) ? 60 : undefined;
}
