import { commentMarkOf } from './tokens';
import type { ChangedFile, Sides, TreeEdit } from './types';

const PROSE = /\.(md|txt|rst|adoc)$/i;

/**
 * Edits that make the old tree look like the new one while it behaves as before: each new file exists, and the new
 * source is there as comments. A check that passes on it tests the text of the work and not what the work does.
 */
export function decoyEdits(head: string, changes: ChangedFile[], texts: Map<string, Sides>): Map<string, TreeEdit> {
  const edits = new Map<string, TreeEdit>();
  for (const { path, role, status } of changes) {
    if (role !== 'code') continue;
    const { before, after } = texts.get(path) ?? {};
    const mark = after === undefined ? undefined : commentMarkOf(path, after);
    if (after !== undefined && mark) {
      const kept = before ?? /^(#!|package ).*/m.exec(after)?.[0] ?? '';
      edits.set(path, { text: `${kept}\n${after.replace(/^/gm, `${mark} `)}\n` });
    } else if (status !== 'modified' || PROSE.test(path)) edits.set(path, { from: head });
  }
  return edits;
}
