import type { GivenFile } from '../protocol/attachments';
import type { Image, MessageFiles } from './types';

/** Where a file is, for an agent that reads files itself. */
export function locate({ name, copy }: GivenFile): string {
  return copy
    ? `The user attached ${name}. It is at ${copy}, outside the project.`
    : `The user's message refers to ${name}.`;
}

/** A file as a part of a prompt. */
export function present(file: GivenFile, store: MessageFiles | undefined): { text: string; images?: Image[] } {
  const { text, picture } = file;
  const base64 = picture && store?.base64Of(picture.id);
  if (picture && base64) return { text: locate(file), images: [{ mediaType: picture.mediaType, base64 }] };
  if (text === undefined) return { text: `${locate(file)} It cannot be shown here, so look at it with a program.` };
  return { text: `${locate(file)} It holds:\n<file>\n${text}\n</file>` };
}
