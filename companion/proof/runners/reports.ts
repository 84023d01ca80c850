// Takes a recording's files out of the sandbox. Any code in there could have written them.
import { posix } from 'node:path';
import type { z } from 'zod';
import type { GuestLink } from '../../protocol/guest';
import { HookRecord, ReportFile } from '../../protocol/guest/recording';
import { LIMITS } from '../../protocol/limits';
import { unlessAborted } from '../../protocol/signals';

/** What one process reported. */
export interface Log {
  records: HookRecord[];
  startedAt: number;
  writtenAt: number;
}

export interface Reports {
  logs: Log[];
  xml: Extract<ReportFile, { kind: 'xml' }>[];
  classFiles: string[];
  /** From a pytest that no hook reached. */
  pytestXml?: string;
}

/** Undefined if they are too large or unreadable. A partial result would look like tests that are gone. */
export async function receiveReports(guest: GuestLink): Promise<Reports | undefined> {
  const channel = guest.openChannel().end();
  const chunks: Buffer[] = [];
  const receive = async (): Promise<void> => {
    let bytes = 0;
    for await (const chunk of channel as AsyncIterable<Buffer>) {
      if ((bytes += chunk.length) > LIMITS.testReportBytes) throw new Error('The reports are too large.');
      chunks.push(chunk);
    }
  };
  try {
    const patience = AbortSignal.timeout(LIMITS.guestSilenceSeconds * 1000);
    const answer = guest.request('recording.finish', { channel: channel.id }, patience);
    await unlessAborted(Promise.all([answer, receive()]), patience);
  } catch {
    return undefined;
  } finally {
    channel.destroy();
  }
  const files = parseLines(Buffer.concat(chunks).toString(), ReportFile);
  return {
    logs: files
      .filter((file) => file.kind === 'log')
      .map(({ text, ...times }) => ({ ...times, records: parseLines(text, HookRecord).filter(hasSafePaths) })),
    pytestXml: files.find((file) => file.kind === 'pytestXml')?.text,
    xml: files.filter((file) => file.kind === 'xml').filter(({ path }) => isProjectPath(path)),
    classFiles: files.flatMap((file) => (file.kind === 'classFiles' ? file.paths.filter(isProjectPath) : [])),
  };
}

export function isProjectPath(path: string): boolean {
  return path === posix.normalize(path) && !/^\/|^\.\.(\/|$)|[\0\n]/.test(path);
}

function hasSafePaths(record: HookRecord): boolean {
  const { file, main } = record as { file?: string; main?: string };
  return [file, main].every((path) => path === undefined || isProjectPath(path));
}

/** A process that is killed may leave half a line. */
function parseLines<T>(text: string, schema: z.ZodType<T>): T[] {
  return text.split('\n').flatMap((line) => {
    try {
      return line.startsWith('{') ? [schema.parse(JSON.parse(line))] : [];
    } catch {
      return [];
    }
  });
}
