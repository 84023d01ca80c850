/** Files that hold a task runner's recipes, by the runner's name. */
export const RECIPE_FILES: Record<string, string[]> = {
  make: ['GNUmakefile', 'makefile', 'Makefile'],
  just: ['justfile', 'Justfile', '.justfile'],
  task: ['Taskfile.yml', 'Taskfile.yaml'],
  rake: ['Rakefile'],
  turbo: ['turbo.json'],
  deno: ['deno.json', 'deno.jsonc'],
};

const RULE = /^@?([\w][\w./ -]*):(?![=:])(.*)((?:\r?\n(?:[\t ].*)?)*)/gm;

/** Every indented line, which is where make and just keep their commands. */
export function stepsIn(text: string): string {
  return (text.match(/(?<=^[\t ]+[@+-]*)[\w./].*/gm) ?? []).join('\n');
}

export interface Rule {
  names: string[];
  needs: string[];
  steps: string;
  /** As it is written. */
  text: string;
}

export function rulesOf(text: string): Rule[] {
  return [...text.matchAll(RULE)].map(([all, names = '', needs = '', body = '']) => ({
    names: names.trim().split(/ +/),
    needs: needs.trim().split(/\s+/),
    steps: stepsIn(body),
    text: all.trimEnd(),
  }));
}

/** The rules of the named targets, or else the first, and those of the prerequisites that `isWanted`. */
export function rulesFor(text: string, targets: string[], isWanted: (target: string) => boolean): Rule[] {
  const rules = rulesOf(text);
  const named = rules.filter(({ names }) => names.some((name) => targets.includes(name)));
  const reached = new Set(named.length > 0 ? named : rules.slice(0, 1));
  for (const { needs } of reached) {
    for (const rule of rules) if (rule.names.some((name) => needs.includes(name) && isWanted(name))) reached.add(rule);
  }
  return [...reached];
}
