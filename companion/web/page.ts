import { once } from 'node:events';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { messageOf, SandporchError } from '../protocol/errors';
import { decodeBody } from './charset';
import type { Download } from './download';
import type { ExtractJob, PageText } from './extract';

export interface Page extends PageText {
  url: string;
  /** Only the page's beginning was downloaded. */
  cut: boolean;
}

const EXTRACT_MS = 20_000;
const WORKER_HEAP_MB = 512;
const TEXT_TYPES = /^text\/|json|xml|javascript|yaml|toml|^$|octet-stream/;

export async function toPage(download: Download, distDir: string, signal: AbortSignal): Promise<Page> {
  const { status, contentType, cut } = download;
  const url = download.url.href;
  if (status >= 300) {
    throw new SandporchError(
      [404, 410].includes(status) ? 'not-found' : 'network',
      `${url} answered with HTTP ${status}. Try another address.`,
    );
  }
  const type = /^[\w.+/-]{0,100}/.exec(contentType.toLowerCase())?.[0] ?? '';
  const isHtml = type
    ? type.includes('html')
    : /^\s*<(!doctype html|html)/i.test(download.body.toString('latin1', 0, 200));
  const text = TEXT_TYPES.test(type) ? await decodeBody(download, isHtml) : undefined;
  if (text === undefined || text.slice(0, 1024).includes('\0')) {
    throw new SandporchError(
      'refused',
      `${url} is not text (${type || 'no type'}). Download it in the sandbox, with curl.`,
    );
  }
  return { url, cut, ...(isHtml ? await extractApart({ html: text, url }, distDir, signal) : { title: '', text }) };
}

async function extractApart(job: ExtractJob, distDir: string, signal: AbortSignal): Promise<PageText> {
  const worker = new Worker(join(distDir, 'reader.cjs'), {
    workerData: job,
    resourceLimits: { maxOldGenerationSizeMb: WORKER_HEAP_MB },
  });
  worker.on('error', () => undefined);
  const timer = setTimeout(
    () => worker.emit('error', new Error(`it took more than ${EXTRACT_MS / 1000} seconds`)),
    EXTRACT_MS,
  );
  try {
    const [page] = (await once(worker, 'message', { signal })) as [PageText];
    return page;
  } catch (error) {
    signal.throwIfAborted();
    throw new SandporchError(
      'failed',
      `${job.url} could not be turned into text: ${messageOf(error)}. Try another page.`,
    );
  } finally {
    clearTimeout(timer);
    await worker.terminate();
  }
}
