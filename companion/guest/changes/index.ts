import { pipeline } from 'node:stream/promises';
import { SandporchError } from '../../protocol/errors';
import { decodeRecords, encodeRecords, type FileRecord } from '../../protocol/files/records';
import type { changeMethods, WatchRules } from '../../protocol/guest/changes';
import type { Channel } from '../../protocol/link/channel';
import type { Call, Handlers } from '../../protocol/link/methods';
import type { GuestContext } from '../context';
import { findExports, readExports } from './export';
import { receiveHome, receiveTree } from './receive';
import { type Baseline, Tracker } from './tracker';

export function changeHandlers(context: GuestContext): Handlers<typeof changeMethods> {
  const { root } = context;
  const copy = context.platform.workingCopy(context);
  let tracker: Tracker | undefined;
  context.onExit(() => tracker?.close());
  context.isTracked = (path) => tracker?.isOriginal(path) ?? false;
  const newTracker = (rules: WatchRules): Tracker => {
    tracker?.close();
    return (tracker = new Tracker(root, copy.watch(), rules));
  };
  const tracking = (): Tracker => {
    if (tracker) return tracker;
    throw new SandporchError('failed', 'The working copy is not being watched yet.');
  };

  return {
    'changes.receiveCopy': async ({ channel }, call) => {
      const leftOut = await receiveTree(copy, root, call.acceptChannel(channel));
      return leftOut.length > 0 ? { leftOut } : {};
    },
    'changes.receiveHome': async ({ channel }, call) => {
      await receiveHome(context, copy, call.acceptChannel(channel));
      return {};
    },
    'changes.begin': ({ channel, ...rules }, call) => {
      const content = Buffer.from(JSON.stringify(newTracker(rules).begin()));
      return send(call, channel, [{ path: 'baseline', kind: 'file', content }]);
    },
    'changes.resume': async ({ channel, ...rules }, call) => {
      const lists: unknown[] = [];
      await receive(call, channel, async (records) => {
        for await (const { content } of records) lists.push(JSON.parse(content.toString()));
      });
      newTracker(rules).resume(lists[0] as Baseline, lists[1] as string[], lists[2] as string[]);
      return {};
    },
    'changes.wait': async (_, { signal }) => (await tracking().watcher.activity(signal), {}),
    'changes.look': async ({ full }) => ({ found: await tracking().refresh(full) }),
    'changes.send': ({ channel, inPieces }, call) => send(call, channel, copy.translate(tracking().drain(inPieces))),
    'changes.write': async ({ channel }, call) => {
      await receive(call, channel, (records) => copy.apply(records));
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

async function receive(
  call: Call,
  id: number,
  use: (records: AsyncIterable<FileRecord>) => Promise<void>,
): Promise<void> {
  const channel: Channel = call.acceptChannel(id).end();
  try {
    await use(decodeRecords(channel));
  } finally {
    channel.destroy();
  }
}
