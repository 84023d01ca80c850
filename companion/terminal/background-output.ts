import type { Program } from './program';
import { cleanOutput } from './transcript';

const LINE_CHARS = 64 * 1024;

/** Follows what background jobs print, which no pane shows. It leaves the output there for `read_output`. */
export class BackgroundOutput {
  private readonly read = new Map<Program, { position: number; openLine: string; isOver: boolean }>();

  /** `jobs` gives the commands that left something running, the newest last. */
  constructor(private readonly jobs: () => Program[]) {}

  /** The text since the last call. The first call leaves out older jobs that have ended. */
  async next(): Promise<string[]> {
    const isFirst = this.read.size === 0;
    const texts = this.jobs().map(async (job, index, all) => {
      const { position = 0, openLine = '', isOver = false } = this.read.get(job) ?? {};
      if (isOver) return '';
      // A sandbox that restarted, or one that ran only the checks, has no such job any more.
      const gone = { output: '', position, running: false };
      const later = await job.peekLaterOutput(position).catch(() => gone);
      const text = openLine + later.output;
      const rest = text.slice(text.lastIndexOf('\n') + 1).slice(-LINE_CHARS);
      this.read.set(job, { position: later.position, openLine: rest, isOver: !later.running });
      const isStale = isFirst && !later.running && index < all.length - 1;
      return later.output && !isStale ? cleanOutput(text) : '';
    });
    return (await Promise.all(texts)).filter(Boolean);
  }
}
