// Finds a Rust test's file from its module path.
import { basename, dirname, join, resolve } from 'path';
import { existsSync, guarded, inProject, readFileSync } from '../log';

/** A test binary's first source file, from the list of its sources that the compiler leaves beside it. */
export function crateRootOf(binary: string, workspace: string): string | undefined {
  const rule = guarded(() => readFileSync(`${binary}.d`, 'utf8'));
  const first = /: ((?:\\ |\S)+)/.exec(rule ?? '')?.[1];
  return first && resolve(workspace, first.replace(/\\ /g, ' '));
}

const texts = new Map<string, string[]>();

function linesOf(path: string): string[] {
  if (!texts.has(path)) texts.set(path, guarded(() => readFileSync(path, 'utf8').split('\n')) ?? []);
  return texts.get(path) ?? [];
}

export function locate(crateRoot: string, modules: string[], name: string): { file?: string; line?: number } {
  let path = crateRoot;
  let folder = dirname(crateRoot);
  let from = 0;
  const find = (keyword: string, word: string, ending: string): number => {
    const pattern = new RegExp(`\\b${keyword}\\s+${word.replace(/[^\p{L}\p{N}_#]/gu, '.')}\\s*${ending}`, 'u');
    return linesOf(path).findIndex((text, index) => index >= from && pattern.test(text));
  };
  for (const module of modules) {
    const inlineAt = find('mod', module, '\\{');
    const declaredAt = find('mod', module, ';');
    const attributes =
      declaredAt < 0
        ? ''
        : linesOf(path)
            .slice(Math.max(0, declaredAt - 1), declaredAt + 1)
            .join();
    const moved = /#\[path\s*=\s*"(.+?)"\](?!.*;.*;)/.exec(attributes)?.[1];
    folder = join(folder, module.replace('r#', ''));
    const candidates = moved ? [join(dirname(path), moved)] : [`${folder}.rs`, join(folder, 'mod.rs')];
    const own = inlineAt >= 0 && declaredAt < 0 ? undefined : candidates.find(existsSync);
    [path, from] = own ? [own, 0] : [path, Math.max(from, inlineAt)];
    if (own && (moved || basename(own) === 'mod.rs')) folder = dirname(own);
  }
  return { file: inProject(path), line: find('fn', name, '[(<]') + 1 || undefined };
}
