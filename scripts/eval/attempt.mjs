import { randomUUID } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execa } from 'execa';

const HIDDEN_CHECK_SECONDS = 30;

/** A hidden check as a Node script. It prints `proof` last, so code that exits early with status 0 does not pass. */
export function hiddenScript({ hidden }, proof) {
  return `const assert = require('node:assert/strict'), fs = require('node:fs');
    const load = (file) => require(require('node:path').resolve(file));
    const run = (command) => require('node:child_process').execSync(command, { encoding: 'utf8', stdio: 'pipe' }).trim();
    (async () => { ${hidden} })().then(() => console.log('${proof}'), () => (process.exitCode = 1));`;
}

async function makeProject(dir, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), content);
  }
  await git(dir, 'init', '-q');
  await git(dir, 'add', '-A');
  await git(dir, '-c', 'user.name=Sandporch', '-c', 'user.email=eval@localhost', 'commit', '-qm', 'Start');
}

export function git(cwd, ...args) {
  return execa('git', args, { cwd, env: { GIT_CONFIG_GLOBAL: '/dev/null' } });
}

/** Lets the agent try one task, then judges its branch. The agent's code only ever runs in a sandbox. */
export async function attempt(task, { folder, sandporch, agentFlags, sandboxFlags }) {
  const dir = join(folder, task.name);
  await makeProject(dir, task.files);
  const check = task.check ? ['--check', task.check] : [];
  const report = await sandporch(['run', task.task, '--dir', dir, ...check, ...agentFlags, ...sandboxFlags]);

  const result = `${dir}-result`;
  await git(folder, 'clone', '-q', ...(report.commits.length > 0 ? ['--branch', report.branch] : []), dir, result);
  const { session } = await sandporch(['start', '--dir', result, ...sandboxFlags]);
  const proof = randomUUID();
  const script = `node - <<'${proof}'\n${hiddenScript(task, proof)}\n${proof}\n`;
  const { exitCode, output } = await sandporch(['exec', session, '--timeout', `${HIDDEN_CHECK_SECONDS}`, '-'], script);
  await sandporch(['stop', session]);
  if (exitCode === 127) throw new Error('The sandbox has no node, which the tasks need. Choose another with --image.');

  const solved = exitCode === 0 && output.split('\n').includes(proof);
  const { outcome, reason, steps, usage, warnings } = report;
  return {
    name: task.name,
    outcome,
    reason,
    solved,
    falselyDone: !solved && (outcome === 'verified' || outcome === 'unchecked'),
    warnings: warnings.map(({ code }) => code),
    steps,
    tokens: usage.inputTokens + usage.outputTokens,
    costUsd: usage.costUsd,
  };
}
