// Adds up what each process says of the lines that ran.
import { posix } from 'node:path';
import type { GuestLink } from '../../protocol/guest';
import { LIMITS } from '../../protocol/limits';
import { isJavaScript } from '../javascript-syntax';
import { executableLines } from './javascript-lines';
import type { Reports } from './reports';
import type { FileCoverage, RecordRequest } from './types';

interface Seen {
  ran: Set<number>;
  missed: Set<number>;
}

export async function coverageOf(
  guest: GuestLink,
  { root, coverageOf: wanted }: RecordRequest,
  { logs, pytestXml }: Reports,
): Promise<Record<string, FileCoverage>> {
  const seen = new Map<string, Seen>();
  const declared = new Map<string, number[]>();
  const unmeasured = new Set<string>();
  const unmappedBuilds = new Set<string>();
  let hasNodeRun = false;
  for (const { records } of logs) {
    const last = records.findLast((record) => record.type === 'nodeCoverage');
    hasNodeRun ||= last?.final === true;
    for (const record of records) {
      if (record.type === 'unmappedBuild') unmappedBuilds.add(record.folder);
      if (record.type === 'unmeasured') unmeasured.add(record.file);
      if (record.type === 'executable') declared.set(record.file, record.lines);
      if (record.type !== 'lines') continue;
      if (last?.final === false) unmeasured.add(record.file);
      const lines = seen.get(record.file) ?? { ran: new Set(), missed: new Set() };
      for (const line of record.ran) lines.ran.add(line);
      for (const line of record.missed) lines.missed.add(line);
      seen.set(record.file, lines);
    }
  }

  /** A file that lies beside the code that ran was not compiled into it. */
  const mayHaveRunBuilt = (file: string): boolean =>
    unmappedBuilds.size > 0 && ![...unmappedBuilds].some((folder) => file.startsWith(`${folder}/`));

  const entries: [string, FileCoverage][] = [];
  for (const file of wanted.filter((one) => !unmeasured.has(one))) {
    const lines = seen.get(file);
    if (!isJavaScript(file)) {
      const executable = pytestXml && file.endsWith('.py') ? undefined : declared.get(file);
      if (executable)
        entries.push([file, listed({ ran: lines?.ran ?? new Set(), missed: new Set(executable) }, executable)]);
    } else if (lines || (hasNodeRun && !mayHaveRunBuilt(file))) {
      const source = await readSource(guest, posix.join(root, file));
      const executable = source !== undefined && (await executableLines(file, source));
      if (executable) entries.push([file, listed(lines ?? { ran: new Set(), missed: executable }, [...executable])]);
    }
  }
  return Object.fromEntries(entries);
}

function listed({ ran, missed }: Seen, executable: number[]): FileCoverage {
  const lines = executable.sort((a, b) => a - b);
  return { ran: lines.filter((line) => ran.has(line)), missed: lines.filter((at) => missed.has(at) && !ran.has(at)) };
}

async function readSource(guest: GuestLink, path: string): Promise<string | undefined> {
  const page = await guest
    .request('file.read', { path, offset: 0, size: LIMITS.coveredFileBytes })
    .catch(() => undefined);
  return page && !page.binary && page.next === undefined ? page.content : undefined;
}
