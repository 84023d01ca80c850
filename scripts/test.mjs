// Installs what is missing, then runs every check and test. With arguments, only vitest runs, and gets them.
import * as install from './lib/install.mjs';
import { ensureMicromamba, findMicromamba } from './lib/micromamba.mjs';
import { CONDA, DEBIAN, NPM } from './lib/programs.mjs';
import { agree, build, foreground, IS_CI, quietly, say, step, tool } from './lib/run.mjs';

const STATIC_CHECKS = {
  Types: [tool('tsc', '-p', '.'), tool('tsc', '-p', 'webview')],
  Lint: [tool('eslint', '--cache', '--cache-location', '.cache/eslint', '.')],
  Format: [tool('prettier', '--check', '--cache', '--cache-location', '.cache/prettier', '.')],
};

const vitestArguments = process.argv.slice(2);
if (vitestArguments.length === 0 && !process.env.TEST_ALL) process.env.SKIP_LONG_RUNNING = '1';
const failed = [];

async function required(title, work) {
  if (!(await step(title, work))) failed.push(title);
}

/** Without an engine its tests are skipped by name. CI may skip nothing. */
async function engine(title, work) {
  if (await step(title, work)) return true;
  if (IS_CI) failed.push(title);
  else say('The tests that need it will be skipped.');
  return false;
}

async function installConda(environments) {
  if (environments.length > 0 && !findMicromamba() && !(await engine('Download micromamba', ensureMicromamba))) return;
  // One at a time, since they share micromamba's cache and its lock.
  for (const [name, environment] of environments) {
    await engine(`Install ${name}`, () => install.installCondaEnvironment(name, environment));
  }
}

function runStaticChecks() {
  const check = ([title, commands]) =>
    required(title, async () => {
      for (const command of commands) await quietly(command);
    });
  return Promise.all(Object.entries(STATIC_CHECKS).map(check));
}

const debian = install.absentPackages(DEBIAN);
const installDebian = debian.length > 0 && (await install.prepareSystemInstall(debian, ['apt-get']));
const conda = Object.entries(CONDA).filter((entry) => install.lacksCondaEnvironment(...entry));
const wantsConda =
  conda.length === 0 || (await agree(`Install ${conda.map(([name]) => name).join(', ')} with micromamba?`));

say('Setting up, and checking types, lint and format meanwhile.');
const engines = Promise.all([
  installDebian && engine(`Install ${debian.join(', ')}`, installDebian),
  wantsConda && installConda(conda),
  ...Object.entries(NPM)
    .filter((entry) => install.lacksNpmSet(...entry))
    .map(([name, set]) => engine(`Install ${name}`, () => install.installNpmSet(name, set))),
]);
const hasPackages = !install.lacksNpmPackages() || (await step('Install npm packages', install.installNpmPackages));
const isBuilt = hasPackages && (await build());
if (hasPackages && vitestArguments.length === 0) await runStaticChecks();
await engines;

if (!isBuilt) failed.push('Build');
else if ((await foreground(tool('vitest', 'run', ...vitestArguments))) !== 0) failed.push('Tests');

say(failed.length > 0 ? `\nFailed: ${failed.join('; ')}.` : '\nEverything passed.');
process.exitCode = failed.length > 0 ? 1 : 0;
