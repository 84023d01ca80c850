import { randomBytes } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { writeDurably } from './durable';
import { removeTree } from './remove';
import { withoutInterruption } from './shutdown';

const Note = z.object({ draft: z.string().regex(/\/\.sandporch-[0-9a-f]{12}$/), isComplete: z.boolean() });

/**
 * Temporary files and folders beside the user's own. Each is noted in a folder of Sandporch's first, so that the next
 * companion finds those that a killed one left.
 */
export class Drafts {
  private readonly notesDir: string;

  constructor(storageDir: string) {
    this.notesDir = join(storageDir, 'drafts');
  }

  /** Gives `work` an unused path in `folder`, and deletes it afterwards. `complete` says that only moving it remains. */
  use<T>(folder: string, work: (draft: string, complete: () => Promise<void>) => Promise<T>): Promise<T> {
    const id = randomBytes(6).toString('hex');
    const [draft, noteFile] = [join(folder, `.sandporch-${id}`), join(this.notesDir, `${id}.json`)];
    const note = (isComplete: boolean): Promise<void> => writeDurably(noteFile, JSON.stringify({ draft, isComplete }));
    return withoutInterruption(async () => {
      await mkdir(this.notesDir, { recursive: true });
      await note(false);
      try {
        return await work(draft, () => note(true));
      } finally {
        if (existsSync(draft)) await removeTree(draft);
        await rm(noteFile, { force: true });
      }
    });
  }

  get hasLeftovers(): boolean {
    return this.notes().length > 0;
  }

  /** Deletes what a killed companion left, after `finish` has had those that were complete. */
  async recover(finish: (draft: string) => Promise<unknown>): Promise<void> {
    for (const file of this.notes()) {
      const note = file.endsWith('.json') ? Note.parse(JSON.parse(readFileSync(file, 'utf8'))) : undefined;
      // Its disk may be back later.
      if (note && !existsSync(dirname(note.draft))) continue;
      if (note?.isComplete && existsSync(note.draft)) await finish(note.draft);
      if (note) await removeTree(note.draft);
      await rm(file);
    }
  }

  private notes(): string[] {
    return existsSync(this.notesDir) ? readdirSync(this.notesDir).map((name) => join(this.notesDir, name)) : [];
  }
}
