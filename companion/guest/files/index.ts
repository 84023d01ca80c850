import { createReadStream, existsSync, statSync } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import type { fileMethods } from '../../protocol/guest/files';
import type { Channel } from '../../protocol/link/channel';
import type { Handlers } from '../../protocol/link/methods';
import type { GuestContext } from '../context';
import { editFile } from './edit';
import { hunksBetween, LARGEST_DIFFED_FILE } from './hunks';
import { explained, openRegular, readWhole } from './open';
import { type Place, ProjectPaths } from './paths';
import { listFolder, readPage } from './read';
import { Search } from './search';
import { FileWriter } from './writer';

export function fileHandlers(context: GuestContext): Handlers<typeof fileMethods> {
  const rules = context.platform.files;
  const paths = new ProjectPaths(context.root, context.dir, rules);
  const writer = new FileWriter(paths.root, rules);
  context.onExit(() => writer.discardDrafts());

  async function at<T>(path: string, use: (place: Place) => T | Promise<T>, channel?: Channel): Promise<T> {
    try {
      return await use(paths.locate(path));
    } catch (error) {
      // The answer goes first, so that the caller learns the cause and not only that the stream broke.
      if (channel) setImmediate(() => channel.destroy());
      throw rules.explain?.(error, path) ?? explained(error, path);
    }
  }

  return {
    'file.send': ({ path, channel: id }, call) => {
      const channel = call.acceptChannel(id).resume();
      const send = async (place: Place): Promise<{ path: string; bytes: number }> => {
        const source = createReadStream(place.real, { fd: openRegular(place).fd });
        await pipeline(source, channel, { signal: call.signal });
        channel.destroy();
        return { path: place.path, bytes: source.bytesRead };
      };
      return at(path, send, channel);
    },
    'file.receive': ({ path, channel: id }, call) => {
      const channel = call.acceptChannel(id);
      const receive = async (place: Place): Promise<{ path: string; bytes: number }> => {
        const bytes = await writer.receive(place, channel, call.signal);
        channel.end();
        return { path: place.path, bytes };
      };
      return at(path, receive, channel);
    },
    'file.read': (page) => at(page.path, (place) => readPage(place, page)),
    'file.write': ({ path, content, append }) =>
      at(path, (place) => {
        const exists = existsSync(place.real);
        const before = exists ? readWhole(place, LARGEST_DIFFED_FILE) : Buffer.alloc(0);
        if (append && exists) writer.append(place, content);
        else writer.replace(place, Buffer.from(content));
        const diff = hunksBetween(before, readWhole(place, LARGEST_DIFFED_FILE));
        return { path: place.path, bytes: statSync(place.real).size, diff };
      }),
    'file.edit': ({ path, edits }) => at(path, (place) => editFile(place, edits, writer)),
    'file.list': ({ path }) => at(path, listFolder),
    'file.search': (query, { signal }) =>
      at(query.path, (place) => new Search(paths, place, { ...query, isTracked: context.isTracked }, signal).run()),
  };
}
