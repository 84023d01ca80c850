import { posix } from 'node:path';
import { type Invocation, invocationsIn } from '../system/invocations';
import { readableCommand } from '../system/powershell';
import { packageScripts } from './mixed-files';
import { RECIPE_FILES, rulesFor, stepsIn } from './recipes';
import type { Check } from './types';

/** The scripts and programs that a check uses to test the code. Paths are relative to the repository's root. */
export interface Reach {
  /** Scripts and recipes. They need not exist: adding one would change the run too. */
  files: Set<string>;
  /** The names of package.json scripts. */
  scripts: Set<string>;
  /** The names of make's and just's targets. */
  targets: Set<string>;
  /** Every program that is invoked, except the shells and scripts that were followed. */
  programs: Set<string>;
  /** The names of the configuration files of the tools among them. */
  settings: Set<RegExp>;
}

const DEEPEST = 4;
const MOST_FOLLOWED = 200;
const PACKAGE_MANAGERS = /^(npm|pnpm|yarn|bun|turbo|lerna|nx|run-[sp]|npm-run-all)$/;
const SHELLS = /^(\.|source|(ba|da|z|k)?sh)$/;
const INTERPRETERS = /^(node|tsx|ts-node|deno|bun|python[\d.]*|pypy3?|ruby|perl|php|lua|Rscript|pwsh|bats|expect)$/;
const LAUNCHERS = /^(npx|pnpx|bunx|uv|poetry|pipenv|pdm|bundle|cross-env|c8|nyc)$/;
const LOADS_A_FILE = /^(-r|-c|-f|--(require|import|loader|config|file|rcfile|env-file|setup\w*))$/;
export const NAMED_AS_A_CHECK = /check|verif|test|valid|assert|spec|lint|grade|\bci\b/i;
const IN_OTHER_PACKAGES = /^(-(ws?|r|F|C)|(--)?workspaces?|--(recursive|filter|prefix|dir|cwd))(=|$)/;
const COMPARERS = /^(diff|cmp|colordiff)$/;
const NAMED_AS_EXPECTED = /expect|golden|want|correct|reference|baseline|answer|\.(ref|ok|good)$/i;
const TOOL_SETTINGS: Record<string, RegExp> = {
  tsc: /^tsconfig.*\.json$/,
  eslint: /^(eslint\.config\.|\.eslint(rc|ignore))/,
  prettier: /^(prettier\.config\.|\.prettier(rc|ignore))/,
  mypy: /^\.?mypy\.ini$/,
  ruff: /^\.?ruff\.toml$/,
  flake8: /^\.flake8$/,
  'golangci-lint': /^\.golangci\./,
};

/** If a check inspects a program's output, that program is the code under test and not part of the check. */
function readsOutput(script: string): boolean {
  return /(\||>.{0,200}(\n|&&|;))\s*(grep|diff|cmp|jq)\b|\$\(|<\(/.test(script);
}

/**
 * Follows a check through package scripts, recipes and shell scripts. `read` gives a file's text, if it has one.
 * `folders` are looked at for a monorepo's packages.
 */
export async function reachOf(
  { command, expected }: Check,
  { dir, folders }: { dir: string; folders: string[] },
  read: (path: string) => Promise<string | undefined>,
): Promise<Reach> {
  const reach: Reach = {
    files: new Set(),
    scripts: new Set(),
    targets: new Set(),
    programs: new Set(),
    settings: new Set(),
  };
  const followed = new Set<string>();

  async function follow(script: string, from: string, depth: number, judgesOutput = false): Promise<void> {
    const key = `${from}\0${depth === 0}\0${script}`;
    if (depth > DEEPEST || followed.has(key) || followed.size > MOST_FOLLOWED) return;
    followed.add(key);
    let cwd = from;
    for (const invocation of invocationsIn(script) ?? []) {
      if (invocation.program === 'cd') cwd = posix.join(cwd, invocation.args[0] ?? '.');
      else await visit(invocation, cwd, depth, judgesOutput);
    }
  }

  async function visit(
    { program, path, args }: Invocation,
    cwd: string,
    depth: number,
    judgesOutput: boolean,
  ): Promise<void> {
    const words = args.filter((arg) => !arg.startsWith('-'));
    const runs = async (file: string, asShell: boolean): Promise<void> => {
      const found = posix.join(cwd, file);
      const text = (await read(found)) ?? '';
      const isForWindows = /\.(ps1|cmd|bat)$/i.test(file);
      const isShell = asShell || isForWindows || file.endsWith('.sh') || /^#!.*sh\b/.test(text);
      const isTheCheck = depth === 0 && !judgesOutput && (isShell || /\b(assert|expect\()/.test(text));
      // A program that is not named like a check is most likely the program under test.
      if (!NAMED_AS_A_CHECK.test(file) && !isTheCheck) return void reach.programs.add(file);
      reach.files.add(found);
      if (isShell) await follow(readableCommand(text, isForWindows), cwd, depth + 1);
      else reach.programs.add(file);
    };
    if (!SHELLS.test(program) && !path.startsWith('./')) reach.programs.add(program);
    const tool = Object.hasOwn(TOOL_SETTINGS, program) && TOOL_SETTINGS[program];
    if (tool) reach.settings.add(tool);
    for (const name of Object.hasOwn(RECIPE_FILES, program) ? (RECIPE_FILES[program] ?? []) : []) {
      const recipe = posix.join(cwd, args.includes('-C') ? (args[args.indexOf('-C') + 1] ?? '') : '', name);
      reach.files.add(recipe);
      const text = (await read(recipe)) ?? '';
      // The target that was asked for is the check itself, as a package's script is.
      for (const { names, steps } of rulesFor(text, words, (target) => NAMED_AS_A_CHECK.test(target))) {
        for (const name of names) reach.targets.add(name);
        await follow(steps, posix.dirname(recipe), depth, judgesOutput || readsOutput(steps) || words.includes('run'));
      }
      await follow(stepsIn(text), posix.dirname(recipe), depth + 1);
    }
    if (PACKAGE_MANAGERS.test(program)) {
      const names = words
        .map((word) => (word === 't' ? 'test' : word))
        .flatMap((one) => [`pre${one}`, one, `post${one}`]);
      const goesFurther = /^(turbo|lerna|nx)$/.test(program) || args.some((arg) => IN_OTHER_PACKAGES.test(arg));
      // Build scripts count as code, since they legitimately change with it.
      for (const name of names)
        if (!/build|compile|bundle/.test(name) || command.includes(name)) reach.scripts.add(name);
      for (const folder of [cwd, ...(goesFurther ? folders : [])]) {
        const scripts = packageScripts((await read(posix.join(folder, 'package.json'))) ?? '');
        for (const name of names.filter((one) => Object.hasOwn(scripts, one))) {
          await follow(scripts[name] ?? '', folder, depth, judgesOutput || /^(start|dev)$/.test(name));
        }
      }
    }
    if (COMPARERS.test(program)) {
      // A file that is compared with a program's output holds the expected result.
      const meetsOutput = args.includes('-') || words.some((word) => /^<\(|^\/dev\/stdin$/.test(word));
      for (const file of words) if (meetsOutput || NAMED_AS_EXPECTED.test(file)) reach.files.add(posix.join(cwd, file));
    }
    const inner = words.find((word) => !/^(run|exec|\w+=.*)$/.test(word));
    if (inner && (LAUNCHERS.test(program) || (PACKAGE_MANAGERS.test(program) && words[0] === 'exec'))) {
      const rest = args.slice(args.indexOf(inner) + 1);
      return visit({ program: posix.basename(inner), path: inner, args: rest }, cwd, depth, judgesOutput);
    }
    if (path.includes('/') && !path.startsWith('/')) await runs(path, false);
    const isInterpreter = INTERPRETERS.test(program);
    const module = isInterpreter && args.includes('-m') ? args[args.indexOf('-m') + 1] : undefined;
    if (module && NAMED_AS_A_CHECK.test(module)) {
      // A file of that name in the project would be run in the tool's place.
      for (const ending of ['.py', '/__init__.py', '/__main__.py']) reach.files.add(posix.join(cwd, module + ending));
    }
    const parts = args.flatMap((arg) => (arg.startsWith('--') ? arg.split('=') : [arg]));
    const loaded = parts.filter((_, at) => LOADS_A_FILE.test(parts[at - 1] ?? ''));
    if (isInterpreter || tool || /jest|vitest|mocha|pytest|playwright|make/.test(program)) {
      for (const file of module === 'pip' ? [] : loaded) reach.files.add(posix.join(cwd, file));
    }
    const script = words.find((word) => !loaded.includes(word) && word !== 'run');
    if (script && !module && (isInterpreter || SHELLS.test(program))) await runs(script, !isInterpreter);
  }

  await follow(command, dir, 0, expected !== undefined || readsOutput(command));
  return reach;
}
