import { createHash } from 'node:crypto';
import * as vscode from 'vscode';
import { SandporchError, toFailure } from '../companion/protocol/errors';
import { LIMITS } from '../companion/protocol/limits';
import type { FileChange } from '../companion/protocol/shapes';
import type { Companion } from './companion';
import { type Feeds, LeaseSet } from './feeds';
import { DisposableOwner } from './disposable-owner';

export const SCHEME = 'sandporch';

export interface SessionFile {
  session: string;
  /** Relative to the repository's root. */
  path: string;
  side: 'start' | 'latest';
}

/** Both sides of a change have the same path, or the diff editor would show a rename. */
export function uriOf({ session, path, side }: SessionFile): vscode.Uri {
  return vscode.Uri.from({
    scheme: SCHEME,
    path: `/${path}`,
    query: new URLSearchParams({ session, side }).toString(),
  });
}

export function fileOf(uri: vscode.Uri): SessionFile | undefined {
  const query = new URLSearchParams(uri.query);
  const [session, side] = [query.get('session'), query.get('side')];
  if (uri.scheme !== SCHEME || !session || (side !== 'start' && side !== 'latest')) return undefined;
  return { session, side, path: uri.path.slice(1) };
}

export function sidesOf(session: string, { path, status }: FileChange): { before?: vscode.Uri; after?: vscode.Uri } {
  return {
    before: status === 'added' ? undefined : uriOf({ session, path, side: 'start' }),
    after: status === 'deleted' ? undefined : uriOf({ session, path, side: 'latest' }),
  };
}

/** A binary file's address that gives its real bytes, for the editor's viewers. Any other address is returned as it is. */
export async function viewable(uri: vscode.Uri): Promise<vscode.Uri> {
  const raw = uri.with({ query: `${uri.query}&raw` });
  const isBinaryFile = await vscode.workspace.fs.readFile(raw).then(isBinary, () => false);
  return isBinaryFile ? raw : uri;
}

function isRaw({ query }: vscode.Uri): boolean {
  return new URLSearchParams(query).has('raw');
}

/** The editor's own test: a zero byte near the start, in a file that is not UTF-16. */
function isBinary(bytes: Uint8Array): boolean {
  const hasUtf16Mark = ['fffe', 'feff'].includes(Buffer.from(bytes.subarray(0, 2)).toString('hex'));
  return !hasUtf16Mark && bytes.subarray(0, 512).includes(0);
}

/** The multi-file diff editor silently leaves out any file that it cannot read as text. */
function describeBinary(bytes: Buffer): Buffer {
  const digest = createHash('sha256').update(bytes).digest('hex').slice(0, 12);
  return Buffer.from(
    `(Binary file, ${bytes.length.toLocaleString('en')} bytes, SHA-256 ${digest}. Open it from the Changes view.)\n`,
  );
}

/**
 * A session's files, read-only. They come through the companion and never from the working copy's folder, where the
 * editor would follow the sandbox's links and load its settings.
 */
export class SessionFiles extends DisposableOwner implements vscode.FileSystemProvider {
  private readonly changed = this.own(new vscode.EventEmitter<vscode.FileChangeEvent[]>());
  readonly onDidChangeFile = this.changed.event;

  constructor(
    private readonly companion: Companion,
    feeds: Feeds,
  ) {
    super();
    this.own(vscode.workspace.registerFileSystemProvider(SCHEME, this, { isReadonly: true, isCaseSensitive: true }));
    this.own(feeds.onDidChangeFiles((session) => this.reload(session)));
    // An open file stays up to date even when nothing else shows its session.
    const leases = this.own(new LeaseSet(feeds));
    const follow = (): void =>
      leases.keepOnly(vscode.workspace.textDocuments.flatMap(({ uri }) => fileOf(uri)?.session ?? []));
    this.own(vscode.workspace.onDidOpenTextDocument(follow));
    this.own(vscode.workspace.onDidCloseTextDocument(follow));
    follow();
  }

  stat(uri: vscode.Uri): vscode.FileStat {
    if (!fileOf(uri)) throw vscode.FileSystemError.FileNotFound(uri);
    return { type: vscode.FileType.File, ctime: 0, mtime: Date.now(), size: 0 };
  }

  async readFile(uri: vscode.Uri): Promise<Uint8Array> {
    const file = fileOf(uri);
    if (!file) throw vscode.FileSystemError.FileNotFound(uri);
    try {
      const bytes = await this.fetch(file);
      return isBinary(bytes) && !isRaw(uri) ? describeBinary(bytes) : bytes;
    } catch (error) {
      const { code, message } = toFailure(error);
      if (code === 'too-large' && !isRaw(uri)) return Buffer.from(`(This file is not shown. ${message})\n`);
      throw code === 'not-found' ? vscode.FileSystemError.FileNotFound(uri) : new vscode.FileSystemError(message);
    }
  }

  readDirectory = (): [string, vscode.FileType][] => [];
  watch = (): vscode.Disposable => vscode.Disposable.from();
  createDirectory = refuseWrite;
  writeFile = refuseWrite;
  delete = refuseWrite;
  rename = refuseWrite;

  private async fetch(file: SessionFile): Promise<Buffer> {
    try {
      return await this.receive('work.file', file);
    } catch (error) {
      // Checkpoints leave out ignored files, which only the working copy has.
      if (file.side === 'start' || toFailure(error).code !== 'not-found') throw error;
      const { root } = await this.companion.request('session.status', { session: file.session });
      return this.receive('file.get', { ...file, path: `${root}/${file.path}` });
    }
  }

  private async receive(method: 'work.file' | 'file.get', file: SessionFile): Promise<Buffer> {
    const client = await this.companion.ensure();
    const channel = client.openChannel();
    try {
      const [, bytes] = await Promise.all([client.request(method, { ...file, channel: channel.id }), collect(channel)]);
      return bytes;
    } finally {
      channel.destroy();
    }
  }

  private reload(session: string): void {
    const stale = vscode.workspace.textDocuments.filter(({ uri }) => fileOf(uri)?.session === session);
    this.changed.fire(stale.map(({ uri }) => ({ type: vscode.FileChangeType.Changed, uri })));
  }
}

/** It stays pending if the channel breaks off: the request beside it then rejects with the reason. */
function collect(channel: NodeJS.ReadableStream): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    channel.on('end', () => resolve(Buffer.concat(chunks)));
    channel.on('data', (chunk: Buffer) => {
      chunks.push(chunk);
      if ((bytes += chunk.length) <= LIMITS.openedFileMb * 2 ** 20) return;
      reject(new SandporchError('too-large', `It is over ${LIMITS.openedFileMb} MB. Apply or download it instead.`));
    });
  });
}

function refuseWrite(): never {
  throw vscode.FileSystemError.NoPermissions("A session's files are read-only here. Take over to change them.");
}
