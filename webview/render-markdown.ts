import MarkdownIt from 'markdown-it';

const WEB = /^https?:\/\//i;
/** A path with no scheme or host, and perhaps a line after it. */
const FILE = /^(?!\/\/)([^:#?]+)(?::\d+(?:[:-]\d+)?|#[\w-]*)?$/;

// Raw HTML stays text. An image becomes a link to it, so that showing a message fetches nothing.
const parser = new MarkdownIt({ html: false, breaks: true });
const { escapeHtml } = parser.utils;
parser.validateLink = (address) => WEB.test(address) || FILE.test(address);
parser.renderer.rules.link_open = (tokens, index) => linkTo(String(tokens[index]!.attrGet('href')));
parser.renderer.rules.image = (tokens, index) =>
  `${linkTo(String(tokens[index]!.attrGet('src')))}Image: ${escapeHtml(tokens[index]!.content)}</a>`;
parser.renderer.rules.fence = parser.renderer.rules.code_block = (tokens, index) =>
  `<pre class="output" tabindex="0">${escapeHtml(tokens[index]!.content)}</pre>`;

/** The tooltip always shows where a link really leads. */
function linkTo(address: string): string {
  if (WEB.test(address)) return `<a href="${escapeHtml(address)}" title="${escapeHtml(address)}">`;
  const [, encoded] = FILE.exec(address) ?? [];
  if (encoded === undefined) return '<a>';
  const path = escapeHtml(parser.normalizeLinkText(encoded));
  return `<a href="#" data-path="${path}" title="${path}">`;
}

/** Untrusted Markdown as HTML that loads nothing, runs nothing, and links only to the web and the session's files. */
export function renderMarkdown(text: string): string {
  return parser.render(text);
}

const codeOnly = new MarkdownIt('zero').enable(['fence', 'backticks']);
codeOnly.renderer.rules.fence = parser.renderer.rules.fence;

/** What a person typed, as HTML. Only code is marked up, so that `__init__.py` or `a * b * c` stays as it was typed. */
export function renderTyped(text: string): string {
  return codeOnly.render(text);
}
