import type { FileRecord } from '../../protocol/files/records';

/** Records which paths were touched, and detects when events may have been lost. */
export interface ChangeWatcher {
  /** Watches the folder now at this path, which may have replaced an earlier one. */
  add(folder: string): void;
  remove(folder: string): void;
  /** Resolves once `take` may have something to give. */
  activity(signal: AbortSignal): Promise<void>;
  /** The paths touched since the last call. Undefined if some may be missing. */
  take(): Promise<Set<string> | undefined>;
  /** Present where a file can become readable with no event. The next `take` has the path. */
  retry?(path: string): void;
  close(): void;
}

/** How the guest's disk holds the project's files. */
export interface WorkingCopy {
  /** Fills a folder from a packed tree, and gives the paths that the disk cannot hold. */
  unpack(packed: AsyncIterable<Buffer>, folder: string): Promise<string[]>;
  /** Writes and deletes files. */
  apply(records: AsyncIterable<FileRecord>): Promise<void>;
  /** Turns records of what is on the disk into what the project should hold. */
  translate(records: Iterable<FileRecord>): Iterable<FileRecord>;
  watch(): ChangeWatcher;
}
