import { relative } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { SandporchError } from '../../protocol/errors';
import { placeFile, removeFile } from '../../protocol/files/place';
import { decodeRecords, encodeRecords, type FileRecord } from '../../protocol/files/records';
import type { changeMethods, WatchRules } from '../../protocol/guest/changes';
import type { Channel } from '../../protocol/link/channel';
import type { Call, Handlers } from '../../protocol/link/methods';
import type { GuestContext } from '../context';
import { findExports, readExports } from './export';
import { receiveHome, receiveTree } from './receive';
import { type Baseline, Tracker } from './tracker';

export function changeHandlers(context: GuestContext): Handlers<typeof changeMethods> {
  const { root, dir, privateDir } = context;
  let tracker: Tracker | undefined;
  context.onExit(() => tracker?.close());
  context.isTracked = (path) => tracker?.isOriginal(path) ?? false;
  const newTracker = (rules: WatchRules): Tracker => {
    tracker?.close();
    return (tracker = new Tracker(root, privateDir, rules));
  };
  const tracking = (): Tracker => {
    if (tracker) return tracker;
    throw new SandporchError('failed', 'The working copy is not being watched yet.');
  };

  return {
    'changes.receiveCopy': async ({ channel }, call) => {
      await receiveTree(root, call.acceptChannel(channel));
      return {};
    },
    'changes.receiveHome': async ({ channel }, call) => {
      await receiveHome(context, call.acceptChannel(channel));
      return {};
    },
    'changes.begin': ({ channel, ...rules }, call) => {
      const content = Buffer.from(JSON.stringify(newTracker(rules).begin()));
      return send(call, channel, [{ path: 'baseline', kind: 'file', content }]);
    },
    'changes.resume': async ({ channel, ...rules }, call) => {
      const lists: unknown[] = [];
      await receive(call, channel, ({ content }) => lists.push(JSON.parse(content.toString())));
      newTracker(rules).resume(lists[0] as Baseline, lists[1] as string[], lists[2] as string[]);
      return {};
    },
    'changes.wait': async (_, { signal }) => (await tracking().watcher.activity(signal), {}),
    'changes.look': async ({ full }) => ({ found: await tracking().refresh(full) }),
    'changes.send': ({ channel, inPieces }, call) => send(call, channel, tracking().drain(inPieces)),
    'changes.write': async ({ channel }, call) => {
      await receive(call, channel, async ({ path, kind, content }) => {
        if (kind === 'deleted') await removeFile(root, path, relative(root, dir));
        else if (kind === 'file' || kind === 'executable' || kind === 'link')
          await placeFile(root, path, kind, content);
      });
      return {};
    },
    'changes.export': ({ channel, paths }, call) => send(call, channel, readExports(findExports(context, paths))),
  };
}

async function send(
  call: Call,
  id: number,
  records: Iterable<FileRecord> | AsyncIterable<FileRecord>,
): Promise<Record<string, never>> {
  await pipeline(encodeRecords(records), call.acceptChannel(id).resume());
  return {};
}

async function receive(call: Call, id: number, use: (record: FileRecord) => unknown): Promise<void> {
  const channel: Channel = call.acceptChannel(id).end();
  try {
    for await (const record of decodeRecords(channel)) await use(record);
  } finally {
    channel.destroy();
  }
}
