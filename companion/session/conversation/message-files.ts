import { existsSync } from 'node:fs';
import { join, posix } from 'node:path';
import { abridge } from '../../agent/text';
import type { MessageFiles } from '../../agent/types';
import type { Attachment, GivenFile } from '../../protocol/attachments';
import type { EventOf, SessionEvent } from '../../protocol/events';
import type { GuestLink } from '../../protocol/guest';
import { LIMITS } from '../../protocol/limits';
import { effectiveEvents } from '../../protocol/effective-events';
import type { Workspace } from '../../workspace/types';
import type { Journal } from '../log/journal';
import { type AttachmentStore, pictureTypeOf } from './attachments';

type Message = EventOf<'message'>;

export interface MessageFileParts {
  journal: Journal;
  store: AttachmentStore;
  withWorkspace(use: (workspace: Workspace) => Promise<void>, signal: AbortSignal): Promise<void>;
  /** Absent in an ended session. */
  guest?: (signal: AbortSignal) => Promise<GuestLink>;
}

const MENTION = /(?:^|[\s([])@(?:"([^"\n]+)"|([^\s"]+))/g;
/** A line's number, or the sentence's punctuation. */
const AFTER_PATH = /(?:(?::|#L?)\d[\d:L-]*)?[.,;:!?)\]']*$/;

/** The attachments that each sandbox has a copy of. */
const copies = new WeakMap<GuestLink, Map<string, string>>();

/** Turns a message's attachments, and the files that it names with `@`, into what an agent is given. */
export class SessionMessageFiles implements MessageFiles {
  private seen?: number;

  constructor(private readonly parts: MessageFileParts) {}

  async deliver(signal: AbortSignal): Promise<void> {
    const { journal } = this.parts;
    while (this.seen !== journal.events.length) {
      const end = journal.events.length;
      const events = this.seen === undefined ? effectiveEvents(journal.events) : journal.events.slice(this.seen);
      const delivered = new Map(events.filter((one) => one.kind === 'message.files').map((one) => [one.message, one]));
      const lastStop = events.findLast(({ kind }) => kind === 'agent.stopped')?.seq ?? 0;
      for (const message of events.filter(isForAgent)) {
        const earlier = delivered.get(message.seq);
        if (earlier) await this.copyAgain(message, earlier.files, signal);
        else if (message.attachments || message.seq > lastStop) {
          const files = await this.read(message, signal, true);
          if (files.length > 0) journal.emit({ kind: 'message.files', message: message.seq, files });
        }
      }
      this.seen = journal.events.slice(end).some(isForAgent) ? end : journal.events.length;
    }
  }

  async read({ text, attachments = [] }: Message, signal: AbortSignal, withCopies = false): Promise<GivenFile[]> {
    const files: GivenFile[] = [];
    for (const attachment of attachments) {
      const bytes = this.parts.store.read(attachment.id);
      const copy = withCopies ? await this.copy(attachment, signal) : undefined;
      if (bytes) files.push({ ...this.describe(attachment.name, bytes), copy });
    }
    const names = this.mentionsIn(text);
    if (names.length === 0) return files;
    // From the checkpoint, so that a name reaches only what the agent could read itself.
    await this.parts.withWorkspace(async (workspace) => {
      for (const name of names) {
        const file = await this.readMentioned(workspace, name);
        if (file) files.push(file);
      }
    }, signal);
    return files;
  }

  base64Of(id: string): string | undefined {
    return this.parts.store.read(id)?.toString('base64');
  }

  /** A word such as `@alice` is not worth a wait for the sandbox. */
  private mentionsIn(text: string): string[] {
    const names = [...text.matchAll(MENTION)].map(
      ([, quoted, bare = '']) => quoted ?? bare.slice(0, 500).replace(AFTER_PATH, ''),
    );
    return [...new Set(names)]
      .slice(0, LIMITS.attachments)
      .filter((name) => /[./]/.test(name) || (name && existsSync(join(this.parts.journal.state.dir, name))));
  }

  private async readMentioned(workspace: Workspace, name: string): Promise<GivenFile | undefined> {
    const { root, dir } = this.parts.journal.state;
    for (const from of new Set([dir, root])) {
      const path = posix.relative(root, posix.resolve(from, name));
      if (/^(\.\.(\/|$)|$)|\p{Cc}/u.test(path)) continue;
      const stream = await workspace.readFile(workspace.snapshot, path);
      if (!stream) continue;
      const shown = posix.relative(dir, posix.join(root, path));
      const chunks: Buffer[] = [];
      let bytes = 0;
      for await (const chunk of stream as AsyncIterable<Buffer>) {
        if ((bytes += chunk.length) > LIMITS.pictureBytes) return { name: shown };
        chunks.push(chunk);
      }
      return this.describe(shown, Buffer.concat(chunks));
    }
    return undefined;
  }

  private describe(name: string, bytes: Buffer): GivenFile {
    const mediaType = pictureTypeOf(bytes);
    if (mediaType) return { name, picture: { id: this.parts.store.save(name, bytes).id, mediaType } };
    const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
    const text = new TextDecoder(encoding).decode(bytes);
    return /\0|^%PDF-/.test(text) ? { name } : { name, text: abridge(text, LIMITS.attachedTextChars) };
  }

  private async copy({ id, name }: Attachment, signal: AbortSignal): Promise<string | undefined> {
    const guest = await this.parts.guest?.(signal);
    if (!guest) return undefined;
    const known = copies.get(guest) ?? new Map<string, string>();
    const key = `${id.slice(0, 8)}/${name}`;
    const base64 = known.has(key) ? undefined : this.base64Of(id);
    if (base64 !== undefined) {
      const { path } = await guest.request('agent.saveAttachment', { path: key, base64 }, signal);
      copies.set(guest, known.set(key, path));
    }
    return known.get(key);
  }

  /** A resumed session has a new sandbox. */
  private async copyAgain({ attachments = [] }: Message, earlier: GivenFile[], signal: AbortSignal): Promise<void> {
    for (const attachment of attachments) {
      const path = await this.copy(attachment, signal);
      if (path && !earlier.some(({ copy }) => copy === path))
        this.parts.journal.emit({ kind: 'agent.told', text: `The attachment ${attachment.name} is now at ${path}` });
    }
  }
}

function isForAgent(event: SessionEvent): event is Message {
  return event.kind === 'message' && event.intent !== 'question';
}
