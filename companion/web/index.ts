import { SandporchError } from '../protocol/errors';
import type { EgressConfig } from '../egress/config';
import type { Outbound } from '../egress/types';
import { download, parseWebUrl } from './download';
import { type Page, toPage } from './page';
import { type Facts, research, type SourceName } from './research';
import { search, type SearchResult } from './search';

const PAGE_TYPES = 'text/markdown, text/html;q=0.9, text/plain;q=0.8, */*;q=0.5';
const LAST_PAGE_KEPT_MS = 120_000;

/** The web as the host reads it for an agent, under the session's rules. It sends no secret and no cookie. */
export class Web {
  private last?: { asked: string; page: Page; expiry: NodeJS.Timeout };

  constructor(
    private readonly outbound: Outbound,
    private readonly config: Pick<EgressConfig, 'options' | 'clientEnv'> & { distDir: string },
  ) {}

  /** With `readingOn`, the page that was just read is used again, so that its offsets still hold. */
  async readPage(address: string, readingOn: boolean, signal: AbortSignal): Promise<Page> {
    const url = parseWebUrl(/^[\w-]+(\.[\w-]+)+(:\d+)?([/?#]|$)/.test(address) ? `https://${address}` : address);
    if (readingOn && this.last && [this.last.asked, this.last.page.url].includes(url.href)) return this.last.page;
    const page = await toPage(
      await download(this.outbound, url, { accept: PAGE_TYPES, signal }),
      this.config.distDir,
      signal,
    );
    clearTimeout(this.last?.expiry);
    this.last = { asked: url.href, page, expiry: setTimeout(() => (this.last = undefined), LAST_PAGE_KEPT_MS).unref() };
    return page;
  }

  async search(query: string, signal: AbortSignal): Promise<SearchResult[]> {
    const { options, clientEnv } = this.config;
    if (options.search) return search(this.outbound, options.search, clientEnv, query, signal);
    throw new SandporchError(
      'setup',
      'No search provider is set. The user can set "search" to a SearXNG server or to Brave. Use read_page if you know an address.',
    );
  }

  research(source: SourceName, query: string, signal: AbortSignal): Promise<{ url: string; facts: Facts }> {
    return research(this.outbound, source, query, signal);
  }
}
