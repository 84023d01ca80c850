import { readFileSync, statSync } from 'node:fs';
import { basename } from 'node:path';
import type { Command } from 'commander';
import type { Upload } from '../protocol/attachments';
import { errnoOf, messageOf, SandporchError } from '../protocol/errors';
import { LIMITS } from '../protocol/limits';
import { repeated } from './arguments';

export function addAttachFlag(command: Command): Command {
  return command.option(
    '--attach <file>',
    'a picture or other file for the agent to see (repeatable)',
    repeated(String),
  );
}

export function readAttachments(files: string[] | undefined): Upload[] | undefined {
  if (files && files.length > LIMITS.attachments)
    throw new SandporchError('usage', `Attach at most ${LIMITS.attachments} files. Put more in an archive.`);
  let total = 0;
  return files?.map((file) => {
    try {
      const stats = statSync(file);
      if (!stats.isFile()) throw new Error('It is not a regular file. Name a file, or an archive of a folder.');
      if ((total += stats.size) > LIMITS.attachedBytes)
        throw new Error(
          `Attachments hold at most ${LIMITS.attachedBytes >> 20} MB together. Put it in the project instead.`,
        );
      return { name: basename(file), base64: readFileSync(file, 'base64') };
    } catch (error) {
      const why = errnoOf(error) === 'ENOENT' ? 'There is no such file.' : messageOf(error);
      throw new SandporchError('usage', `Cannot attach ${file}. ${why}`);
    }
  });
}
