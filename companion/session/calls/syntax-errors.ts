import { posix } from 'node:path';
import { text as readAll } from 'node:stream/consumers';
import type { Running } from '../lifecycle/runtime';
import type { CallScope } from './services';
import { syntaxCheckerFor } from './syntax';

/** Some parsers run in the companion, which a larger file would hold up. */
const LARGEST_FILE = 512 * 1024;

/**
 * What to tell an agent whose edit has left a syntax error in `path`, which is relative to the root. A file that did not
 * parse at `snapshot` either is left alone if it never did, since its dialect may be unknown here.
 */
export async function describeSyntaxError(
  { journal, context }: CallScope,
  { box: { guest }, workspace }: Running,
  path: string,
  snapshot: string,
): Promise<string | undefined> {
  const check = syntaxCheckerFor(path, journal.state.windows);
  if (!check) return undefined;
  const { root, dir } = journal.state;
  const request = { path: posix.relative(dir, posix.join(root, path)), offset: 0, size: LARGEST_FILE };
  const { content, next } = await guest.request('file.read', request, context.signal);
  const errorIn = async (source: string): Promise<string | undefined> =>
    check(source.replace(/^\uFEFF/, ''), path, guest);
  const error = next === undefined ? await errorIn(content) : undefined;
  if (error === undefined) return undefined;
  for (const [revision, verb] of [
    [snapshot, 'now'],
    [workspace.base, 'still'],
  ] as const) {
    const earlier = await workspace.readFile(revision, path);
    const source = earlier ? await readAll(earlier) : '';
    if (source.length <= LARGEST_FILE && (await errorIn(source)) === undefined) {
      return `${request.path} ${verb} has a syntax error: ${error}`;
    }
  }
  return undefined;
}
