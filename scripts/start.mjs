// Installs what is missing, builds, and runs a session on a sample project. With arguments, runs the CLI with them.
import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readdirSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { openEditor } from './lib/editor.mjs';
import { absentPackages, installNpmPackages, lacksNpmPackages, prepareSystemInstall } from './lib/install.mjs';
import { build, devDir, foreground, HAS_PERSON, quietly, ROOT, say, step } from './lib/run.mjs';

const CLI = [process.execPath, join(ROOT, 'dist/cli.cjs')];
const SAMPLE = join(ROOT, 'media/sample');
const TASK = 'Make the failing test pass';

function neededPrograms() {
  if (process.platform === 'linux') return { tmux: 'tmux', bubblewrap: 'bwrap' };
  return { tmux: 'tmux' };
}

function isBuildStale() {
  const changedAt = (path) => statSync(join(ROOT, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const builtAt = Math.min(...['cli', 'companion', 'guest', 'extension'].map((name) => changedAt(`dist/${name}.cjs`)));
  const sources = ['companion', 'extension', 'webview'].flatMap((folder) =>
    readdirSync(join(ROOT, folder), { recursive: true }).map((path) => join(folder, path)),
  );
  return [...sources, 'package-lock.json', 'scripts/build.mjs'].some((path) => changedAt(path) > builtAt);
}

/** If a program cannot be installed this goes on: another engine may do, and if not, the CLI names the fix. */
async function setUp() {
  const absent = absentPackages(neededPrograms());
  const programs = absent.length > 0 && (await prepareSystemInstall(absent));
  const packages = lacksNpmPackages();
  if (programs || packages) say('Installing what is missing.');
  const [, hasPackages] = await Promise.all([
    programs && step(`Install ${absent.join(', ')}`, programs),
    !packages || step('Install npm packages', installNpmPackages),
  ]);
  return hasPackages && (!isBuildStale() || (await build()));
}

/** A new copy each time, since the user may have worked on the last one. */
async function copySample() {
  mkdirSync(devDir('samples'), { recursive: true });
  const dir = mkdtempSync(join(devDir('samples'), 'cart-'));
  cpSync(join(SAMPLE, 'project'), dir, { recursive: true });
  const settings = ['user.name=Sandporch', 'user.email=sandporch@localhost', 'commit.gpgsign=false'];
  const git = (...args) => quietly(['git', ...settings.flatMap((setting) => ['-c', setting]), ...args], { cwd: dir });
  await git('init');
  await git('add', '--all');
  await git('commit', '--no-verify', '-m', 'Add a cart');
  return dir;
}

function ask(...words) {
  const [node, cli] = CLI;
  return JSON.parse(spawnSync(node, [cli, ...words, '--json'], { encoding: 'utf8' }).stdout || 'null');
}

async function runSample(dir) {
  const run = (name, ...flags) =>
    foreground([...CLI, 'run', TASK, '--dir', dir, '--name', name, '--check', 'npm test', ...flags]);
  let name = basename(dir).toLowerCase();
  say(`\nThe sample project is in ${dir}. The task: ${TASK}.`);
  if (ask('models')?.length > 0) {
    const status = await run(name);
    const { outcome, steps } = ask('report', name) ?? {};
    if (outcome !== 'stopped' || steps > 0) return { name, status };
    say('\nYour model gave no reply, so a SCRIPTED agent stands in.');
    name += '-scripted';
  } else {
    say('No model was found (ANTHROPIC_API_KEY, OPENAI_API_KEY or Ollama), so a SCRIPTED agent stands in.');
  }
  say('Its steps are fixed. The sandbox, the commands and the check are real.\n');
  return { name, status: await run(name, '--model', `scripted/${join(SAMPLE, 'script.json')}`) };
}

async function main(words) {
  if (process.platform === 'win32') {
    say('On Windows, Sandporch runs inside WSL. Run "wsl --install", then clone and start it there.');
    return 2;
  }
  if (!(await setUp())) return 2;
  // npm has moved to the package's folder, and the user means the one that they were in.
  if (words.length > 0) return foreground([...CLI, ...words], { cwd: process.env.INIT_CWD ?? process.cwd() });
  const dir = await copySample();
  const { name, status } = await runSample(dir);
  const { outcome } = ask('report', name) ?? {};
  if (!outcome) return status;
  say(`\nIn this checkout, "npm start --" stands for "sandporch": npm start -- diff ${name}\n`);
  if (HAS_PERSON && outcome !== 'cancelled') await openEditor(dir);
  return status;
}

process.exitCode = await main(process.argv.slice(2)).catch((error) => {
  say(error.message);
  return 1;
});
