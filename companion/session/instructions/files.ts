import { readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, relative, sep } from 'node:path';
import { patternsIn, splitFrontMatter, unquoted } from './front-matter';

const PLAIN_FILES = [
  'AGENTS.md',
  'CLAUDE.md',
  'CLAUDE.local.md',
  '.claude/CLAUDE.md',
  '.cursorrules',
  '.cursor/rules',
  '.github/copilot-instructions.md',
];
const RULE_FOLDERS = ['.cursor/rules', '.claude/rules', '.github/instructions'];
const SKILL_FOLDERS = ['.agents/skills', '.claude/skills', '.cursor/skills', '.github/skills', 'skills'];
/** A link or an import that led to any other file, such as .env, would send it to the model. */
const READABLE = /(\.mdc?|\.cursorrules|\.cursor\/rules)$/i;
const LARGEST_FILE_BYTES = 1024 * 1024;
const MOST_FILES_IN_FOLDER = 200;
const FOLDER_DEPTH = 3;
const IMPORT_DEPTH = 4;

export interface InstructionFile {
  /** From the project's root. */
  path: string;
  /** The folder that it speaks for, from the root. */
  folder: string;
  text: string;
  /** It applies only to the files that match. */
  patterns?: string[];
  /** The agent is told only this, and reads the file when it fits the task. */
  description?: string;
}

/** The instructions, rules and skills that one folder of the user's project holds. */
export function readInstructionFiles(root: string, folder: string): InstructionFile[] {
  const at = (name: string): string => join(root, folder, name);
  const describe = (file: string, text: string): InstructionFile => ({ path: relative(root, file), folder, text });
  const withImports = (file: string, seen: Set<string>, depth = 0): InstructionFile[] => {
    const text = seen.has(file) || depth > IMPORT_DEPTH ? undefined : readInside(root, file);
    if (!text || seen.add(file).size > MOST_FILES_IN_FOLDER) return [];
    const imports = [...text.matchAll(/(?:^|\s)@([\w./-]+\.md)\b/g)].map(([, name = '']) => join(dirname(file), name));
    return [describe(file, text), ...imports.flatMap((one) => withImports(one, seen, depth + 1))];
  };
  const seen = new Set<string>();
  const plain = PLAIN_FILES.flatMap((name) => withImports(at(name), seen));

  const rules = RULE_FOLDERS.flatMap((name) => filesUnder(at(name))).flatMap((file): InstructionFile[] => {
    const { fields, body } = splitFrontMatter(readInside(root, file) ?? '');
    if (!body) return [];
    const rule = describe(file, body);
    const patterns = patternsIn(fields.get('globs') ?? fields.get('paths') ?? fields.get('applyto'));
    const always = unquoted(fields.get('alwaysapply') ?? '').toLowerCase();
    if (always.startsWith('true') || patterns.some((pattern) => ['**', '**/*', '*'].includes(pattern))) return [rule];
    if (patterns.length > 0) return [{ ...rule, patterns }];
    const description = unquoted(fields.get('description') ?? '');
    return [always ? { ...rule, description: description || 'Only when the user names it.' } : rule];
  });

  const skillFiles = SKILL_FOLDERS.flatMap((name) => filesUnder(at(name), /^skill\.md$/i));
  const skills = skillFiles.flatMap((file): InstructionFile[] => {
    const { fields, body } = splitFrontMatter(readInside(root, file) ?? '');
    if (!body) return [];
    const name = unquoted(fields.get('name') ?? '') || basename(dirname(file));
    const about = unquoted(fields.get('description') ?? '') || body.split('\n', 1).join('');
    const isManual = fields.get('disable-model-invocation') === 'true';
    return [{ ...describe(file, body), description: `${name}: ${isManual ? 'Only when the user names it.' : about}` }];
  });
  return [...plain, ...rules, ...skills];
}

function filesUnder(folder: string, named = READABLE): string[] {
  const files: string[] = [];
  let folders = [folder];
  for (let depth = 0; depth <= FOLDER_DEPTH; depth++) {
    const entries = folders.flatMap((one) => namesIn(one).map((name) => join(one, name)));
    files.push(...entries.filter((path) => named.test(basename(path))));
    folders = entries.filter((path) => !/\.\w+$/.test(path)).slice(0, MOST_FILES_IN_FOLDER);
  }
  return files.slice(0, MOST_FILES_IN_FOLDER);
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder).sort();
  } catch {
    return [];
  }
}

function readInside(root: string, file: string): string | undefined {
  try {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (!stats?.isFile() || stats.size > LARGEST_FILE_BYTES) return undefined;
    const real = realpathSync(file);
    if (!real.startsWith(root + sep) || !READABLE.test(real)) return undefined;
    const bytes = readFileSync(real);
    const encoding = bytes[0] === 0xff ? 'utf-16le' : bytes[0] === 0xfe ? 'utf-16be' : 'utf-8';
    return new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, '\n').trim() || undefined;
  } catch {
    return undefined;
  }
}
