import type { Download } from './download';

/** By the byte order mark, the header, then the page's own word; else UTF-8 where that fits, or Windows-1252. */
export async function decodeBody({ body, contentType, cut }: Download, isHtml: boolean): Promise<string> {
  const { default: sniff } = await import('html-encoding-sniffer');
  const likely = fitsUtf8(body, cut) ? 'UTF-8' : 'windows-1252';
  const encoding = sniff(isHtml ? body : body.subarray(0, 3), {
    transportLayerEncodingLabel:
      /charset\s*=\s*["']?([\w:.-]+)/i.exec(contentType)?.[1] ??
      /^<\?xml[^>]*encoding=["']([\w:.-]+)/.exec(body.toString('latin1', 0, 200))?.[1],
    defaultEncoding: likely,
  });
  // Some releases of Node 20 and 22 read Windows-1252 as Latin-1, except when streaming.
  const decode = (label: string): string => new TextDecoder(label).decode(body, { stream: true });
  try {
    return decode(encoding);
  } catch {
    // Node lacks a few of the web's encodings.
    return decode(likely);
  }
}

/** A body that was `cut` may end inside a character. */
function fitsUtf8(body: Buffer, cut: boolean): boolean {
  try {
    new TextDecoder('utf-8', { fatal: true }).decode(body, { stream: cut });
    return true;
  } catch {
    return false;
  }
}
