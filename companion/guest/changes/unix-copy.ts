import { relative } from 'node:path';
import { placeFile, removeFile } from '../../protocol/files/place';
import { unpackTree } from '../../protocol/files/tree';
import type { GuestContext } from '../context';
import type { WorkingCopy } from './types';
import { Watcher } from './watcher';

export function unixCopy({ root, dir }: GuestContext): WorkingCopy {
  return {
    unpack: (packed, folder) => unpackTree(packed, folder).then(() => []),
    async apply(records) {
      for await (const { path, kind, content } of records) {
        if (kind === 'deleted') await removeFile(root, path, relative(root, dir));
        else if (kind === 'file' || kind === 'executable' || kind === 'link')
          await placeFile(root, path, kind, content);
      }
    },
    translate: (records) => records,
    watch: () => new Watcher(root),
  };
}
