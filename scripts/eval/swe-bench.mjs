// Lets the agent try one of SWE-bench's tasks. Its harness does the scoring.
import { isUtf8 } from 'node:buffer';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { execa } from 'execa';
import { git } from './attempt.mjs';

/** Where SWE-bench's images have the repository, and its Python environment. */
const TESTBED = '/testbed';
const CONDA_BIN = '/opt/miniconda3/envs/testbed/bin';
/** The image's checkout has compiled extensions and installed packages, which git ignores and a fresh one lacks. */
const COPY_BUILT_FILES =
  `git -c safe.directory=${TESTBED} -C ${TESTBED} ls-files -z --others --ignored --exclude-standard --directory | ` +
  `tar -C ${TESTBED} --null -T - -cf - | tar -xf - --no-same-owner`;

/** Returns the patch, and what the run cost. */
export async function predict(instance, { folder, sandporch, agentFlags, sandboxFlags, repos, signal }) {
  const dir = join(folder, instance.name);
  try {
    await checkOut(instance, dir, repos, signal);
    const where = sandboxFlags.length > 0 ? sandboxFlags : imageFlags(instance.image, dir);
    const report = await sandporch(['run', '-', '--dir', dir, ...agentFlags, ...where], instance.task);
    const patch = report.commits.length > 0 ? await diff(dir, instance.commit, report.branch) : '';
    await sandporch(['remove', report.session, '--force']);
    const { outcome, reason, files, steps, usage } = report;
    const tokens = usage.inputTokens + usage.outputTokens;
    return { name: instance.name, outcome, reason, files, steps, tokens, costUsd: usage.costUsd, patch };
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}

/** Fetches the one commit, since later history holds the real fix. */
async function checkOut({ repo, commit }, dir, repos, signal) {
  const source = `${repos.includes('://') ? repos : resolve(repos)}/${repo}`;
  mkdirSync(dir);
  await git(dir, 'init', '-q', '--initial-branch=main');
  // This call keeps the user's git settings, for their proxy.
  const options = { cwd: dir, cancelSignal: signal, env: { GIT_TERMINAL_PROMPT: '0' } };
  await execa('git', ['fetch', '-q', '--depth=1', '--no-tags', '--', source, commit], options).catch((error) => {
    signal.throwIfAborted();
    throw new Error(`Could not fetch ${commit} from ${source}: ${error.stderr.split('\n')[0]}`);
  });
  await git(dir, 'reset', '-q', '--hard', commit);
}

/** The image's editable install points at its own checkout, so the agent's has to come first on Python's path. */
function imageFlags(image, dir) {
  const roots = [dir, join(dir, 'src'), join(dir, 'lib')].filter((root) => existsSync(root));
  return [
    ...['--sandbox', 'container', '--image', image, '--setup', COPY_BUILT_FILES],
    ...['--env', `PATH=${CONDA_BIN}:$PATH`, '--env', `PYTHONPATH=${roots.join(':')}`],
  ];
}

async function diff(dir, from, to) {
  const options = { cwd: dir, env: { GIT_CONFIG_GLOBAL: '/dev/null' }, encoding: 'buffer', stripFinalNewline: false };
  const run = async () => (await execa('git', ['diff', '--binary', '--no-renames', from, to, '--'], options)).stdout;
  const patch = await run();
  if (isUtf8(patch)) return Buffer.from(patch).toString();
  // JSON cannot carry other bytes, but git's binary patches are ASCII.
  mkdirSync(join(dir, '.git/info'), { recursive: true });
  writeFileSync(join(dir, '.git/info/attributes'), '* -diff\n');
  return Buffer.from(await run()).toString();
}
