import { Readability } from '@mozilla/readability';
import { convert } from 'html-to-text';
import { parseHTML } from 'linkedom';
import { LIMITS } from '../protocol/limits';

export interface PageText {
  title: string;
  text: string;
}

export interface ExtractJob {
  html: string;
  url: string;
}

interface Parent {
  children: Parent[];
}

interface ParsedPage extends Parent {
  querySelector(selector: string): { textContent: string; getAttribute(name: string): string | null } | null;
}

/** Readability is made for articles. Where it keeps less of a page than this, it has dropped real content. */
const LEAST_SHARE_KEPT = 0.3;

/** A page's title and readable text, with its links. No script is run and nothing is fetched. */
export function extractText({ html, url }: ExtractJob): PageText {
  const { document } = parseHTML(html) as unknown as { document: ParsedPage };
  const title = document.querySelector('title')?.textContent.trim() ?? '';
  const base = resolve(document.querySelector('base[href]')?.getAttribute('href') ?? '', url);
  const whole = toText(html, base);
  const article = toText(findArticle(document), base);
  return { title, text: article.length >= whole.length * LEAST_SHARE_KEPT ? article : whole };
}

function findArticle(document: ParsedPage): string {
  if (isTooDeep(document)) return '';
  try {
    return new Readability(document as never, { maxElemsToParse: LIMITS.pageElements }).parse()?.content ?? '';
  } catch {
    return '';
  }
}

function isTooDeep({ children }: Parent, depth = 0): boolean {
  return depth > LIMITS.pageDepth || children.some((child) => isTooDeep(child, depth + 1));
}

function resolve(href: string, base: string): string {
  return URL.canParse(href, base) ? new URL(href, base).href : href;
}

function toText(html: string, base: string): string {
  const pathRewrite = (href: string): string => resolve(href, base);
  const skipped = [
    'script',
    'style',
    'title',
    'template',
    'svg',
    'img',
    'nav',
    'footer',
    '[hidden]',
    '[aria-hidden=true]',
  ];
  return convert(html, {
    wordwrap: false,
    limits: { maxDepth: LIMITS.pageDepth },
    selectors: [
      ...skipped.map((selector) => ({ selector, format: 'skip' })),
      ...['h1', 'h2', 'h3', 'h4', 'h5', 'h6'].map((selector) => ({ selector, options: { uppercase: false } })),
      ...['tr', 'dt', 'dd'].map((selector) => ({
        selector,
        format: 'block',
        options: { leadingLineBreaks: 1, trailingLineBreaks: 1 },
      })),
      ...['td', 'th'].map((selector) => ({ selector, format: 'inlineSurround', options: { suffix: ' | ' } })),
      { selector: 'a', options: { pathRewrite, hideLinkHrefIfSameAsText: true } },
      ...['#', 'data:', 'javascript:'].map((start) => ({ selector: `a[href^="${start}"]`, format: 'inline' })),
    ],
  }).trim();
}
