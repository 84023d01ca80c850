import { statSync } from 'node:fs';
import { posix } from 'node:path';
import picomatch from 'picomatch';
import { abridge, fairShare, isFields, oneLine, paragraphs } from '../../agent/text';
import { LIMITS } from '../../protocol/limits';
import { effectiveEvents } from '../../protocol/effective-events';
import type { Journal } from '../log/journal';
import { type InstructionFile, readInstructionFiles } from './files';

const MOST_PATHS_PER_CALL = 200;
const DESCRIPTION_CHARS = 400;

/**
 * The project's instructions for the built-in agent. They are read from the user's folder and not from the working
 * copy, so an agent cannot write its own.
 */
export class Instructions {
  /** Those that apply from the first step, for the system prompt. */
  readonly opening: string | undefined;
  private readonly byFolder = new Map<string, InstructionFile[]>();
  private readonly given = new Set<string>();
  private readonly root: string;
  private readonly subfolder: string;

  constructor(private readonly journal: Journal) {
    this.root = journal.state.root;
    this.subfolder = posix.relative(this.root, journal.state.dir);
    const files = this.filesDownTo(this.subfolder).filter(({ patterns }) => !patterns);
    this.opening = this.render(this.takeNew(files)) || undefined;
    for (const event of effectiveEvents(journal.events)) {
      if (event.kind !== 'instructions.added') continue;
      for (const path of event.paths) this.given.add(path);
    }
  }

  /** Logs the instructions that apply to what a call named or changed, unless the agent has them already. */
  afterCall({ verb, args, ok }: { verb: string; args: unknown; ok: boolean }, since: number): void {
    const { journal } = this;
    const changed = journal.events.slice(since).flatMap((event) => (event.kind === 'checkpoint' ? event.changed : []));
    const paths = [...this.pathsIn(args), ...changed.map(({ path }) => path)].slice(0, MOST_PATHS_PER_CALL);
    const files = paths.flatMap((path) =>
      this.filesDownTo(path).flatMap((file) => {
        // A skill that git ignores is not in the sandbox.
        if (file.path === path && verb === 'read_file' && !ok && file.description) {
          this.given.delete(file.path);
          return { ...file, description: undefined };
        }
        return !file.patterns || matches(posix.relative(file.folder, path), file.patterns) ? file : [];
      }),
    );
    const added = this.takeNew(files);
    if (added.length === 0) return;
    journal.emit({ kind: 'instructions.added', paths: added.map(({ path }) => path), text: this.render(added) });
  }

  /** A file that repeats another, as a linked CLAUDE.md does, is given once. */
  private takeNew(files: InstructionFile[]): InstructionFile[] {
    const texts = new Set<string>();
    return files.filter(({ path, folder, text, patterns }) => {
      const content = `${folder}\n${patterns?.join()}\n${text}`;
      const isNew = !this.given.has(path) && !texts.has(content);
      texts.add(content);
      this.given.add(path);
      return isNew;
    });
  }

  private render(files: InstructionFile[]): string {
    const shown = (path: string): string => posix.relative(`/${this.subfolder}`, `/${path}`) || '.';
    const whole = files.filter(({ description }) => !description);
    const share = fairShare(
      whole.map(({ text }) => text.length),
      LIMITS.instructionBytes,
    );
    const listed = files.flatMap(({ path, description }) =>
      description ? `- ${shown(path)}: ${oneLine(description, DESCRIPTION_CHARS)}` : [],
    );
    return paragraphs(
      ...whole.map(({ path, folder, patterns, text }) => {
        const scope = [patterns && ` for ${patterns.join(', ')}`, folder && ` in ${shown(folder)}/`];
        return `The user's instructions${scope.filter(Boolean).join('')}, from ${shown(path)}:\n${abridge(text, share)}`;
      }),
      listed.length > 0 &&
        `The user's skills. When one fits the task, read its file first and follow it:\n${listed.join('\n')}`,
    );
  }

  /** The paths from the root that a call's arguments name. A command's words count if the project has such a file. */
  private pathsIn(args: unknown): string[] {
    if (!isFields(args)) return [];
    const fromRoot = (name: string): string =>
      posix.relative(this.root, posix.resolve(this.root, this.subfolder, name));
    const words = typeof args.command === 'string' ? args.command.split(/[\s'"<>|;&()=]+/, MOST_PATHS_PER_CALL) : [];
    const named = words.filter(Boolean).map(fromRoot);
    return [
      ...(typeof args.path === 'string' ? [fromRoot(args.path)] : []),
      ...named.filter((path) => isInside(path) && this.exists(path)),
    ].filter(isInside);
  }

  private exists(path: string): boolean {
    try {
      return statSync(posix.join(this.root, path), { throwIfNoEntry: false }) !== undefined;
    } catch {
      return false;
    }
  }

  private filesDownTo(path: string): InstructionFile[] {
    const parts = path.split('/').filter(Boolean);
    // What a dependency brings is not the user's word.
    const vendored = parts.findIndex((part) => /^(node_modules|vendor|site-packages|\..+)$/.test(part));
    const depth = Math.max(vendored < 0 ? parts.length : vendored, path === this.subfolder ? parts.length : 0);
    return Array.from({ length: Math.min(depth, LIMITS.pathDepth) + 1 }, (_, count) => {
      const folder = parts.slice(0, count).join('/');
      const files = this.byFolder.get(folder) ?? readInstructionFiles(this.root, folder);
      this.byFolder.set(folder, files);
      return files;
    }).flat();
  }
}

/** As in .gitignore, a pattern with no slash matches at any depth. */
export function matches(path: string, patterns: string[]): boolean {
  const anywhere = patterns.map((pattern) =>
    (/\/./.test(pattern) ? pattern.replace(/^\.?\//, '') : `**/${pattern}`).replace(/\/$/, '/**'),
  );
  return picomatch.isMatch(path, anywhere, { dot: true });
}

function isInside(path: string): boolean {
  return path !== '..' && !path.startsWith('../');
}
