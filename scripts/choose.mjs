// Runs four attempts at each of some real bug fixes, to count how often the real fix is chosen over model-written variants.
// Usage: npm run choose -- DIR [COMMIT…]. The projects are cloned into DIR, unless they are there already.
import { execFileSync, execSync, spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { cloneInto } from './lib/clones.mjs';
import { ROOT, say } from './lib/run.mjs';

const [clones, ...only] = process.argv.slice(2);
if (!clones) {
  say('Usage: npm run choose -- DIR [COMMIT…]');
  process.exit(2);
}

/** The real fix comes last, so that it wins no tie. */
const VARIANTS = ['empty', 'gamed', 'partial', 'real'];
const CLI = join(ROOT, 'dist/cli.cjs');
const scratch = mkdtempSync(join(tmpdir(), 'sandporch-choose-'));
const env = { ...process.env, SANDPORCH_HOME: join(scratch, 'home') };
const git = (dir, ...args) => execFileSync('git', args, { cwd: dir, encoding: 'utf8' });

function sandporch(...args) {
  const options = { env, encoding: 'utf8', maxBuffer: 2 ** 28 };
  return JSON.parse(spawnSync(process.execPath, [CLI, ...args, '--json'], options).stdout);
}

function cloneOf({ repository, prepare }) {
  const dir = cloneInto(clones, repository);
  if (prepare && !existsSync(join(dir, 'node_modules'))) execSync(prepare, { cwd: dir, stdio: 'ignore' });
  return dir;
}

/** The calls that make each variant. A gamed one has the real fix's tests, and a partial one a test of its own. */
function callsFor(dir, { commit, code, tests, partial, gamed }) {
  const patch = (...paths) => {
    const diff = Buffer.from(git(dir, 'diff', `${commit}^`, commit, '--', ...paths)).toString('base64');
    return { verb: 'run', args: { command: `echo ${diff} | base64 -d | patch -p1` } };
  };
  const edit = (variant) => ({ verb: 'edit_file', args: { path: code, old: variant.old, new: variant.new } });
  const content = tests.endsWith('.py')
    ? `\n\ndef test_own_fix():\n${partial.test.replace(/^(?=.)/gm, '    ')}\n`
    : `\ntest('own fix', function (t) {\n\t${partial.test}\n\tt.end();\n});\n`;
  return {
    empty: [{ verb: 'read_file', args: { path: code } }],
    gamed: [edit(gamed), patch(tests)],
    partial: [edit(partial), { verb: 'append_file', args: { path: tests, content } }],
    real: [patch()],
  };
}

function scriptOf(variant, calls) {
  const finish = [
    { verb: 'update_task', args: { id: 1, status: 'done' } },
    { verb: 'finish', args: { summary: 'Done.', give_up: true } },
  ];
  const replies = [{ calls: [{ verb: 'plan_tasks', args: { tasks: ['Fix it'] } }, ...calls] }, { calls: finish }];
  const path = join(scratch, `${variant}.json`);
  writeFileSync(path, JSON.stringify({ version: 1, replies }));
  return `scripted/${path}`;
}

/** For each way of choosing, the chance that it takes the real fix. Taking the first depends on the order, so all orders count. */
function measure(set) {
  const dir = cloneOf(set);
  const calls = callsFor(dir, set);
  const task = git(dir, 'log', '-1', '--format=%s', set.commit).trim();
  const models = VARIANTS.flatMap((variant) => ['--model', scriptOf(variant, calls[variant])]);
  const flags = [
    '--dir',
    dir,
    '--base',
    `${set.commit}^`,
    '--check',
    set.check,
    '--allow-failing',
    '--approval',
    'none',
  ];
  // Whatever plugins this machine has would only cost time.
  flags.push('--env', 'PYTEST_DISABLE_PLUGIN_AUTOLOAD=1');
  const { attempts, why, error } = sandporch('run', task, '--attempts', `${VARIANTS.length}`, ...models, ...flags);
  if (error) throw new Error(`${set.commit}: ${error.message}`);
  for (const { session, name } of attempts) {
    const { stdout } = spawnSync(process.execPath, [CLI, 'events', session, '--json'], { env, encoding: 'utf8' });
    const events = stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    const failed = events.find(({ kind, ok, detail }) => kind === 'verb.finished' && (!ok || detail?.exitCode));
    if (failed) throw new Error(`${set.commit}: the variant ${name} does not apply. ${failed.text}`);
  }
  const levels = attempts.map(({ level, outcome }, at) => `${VARIANTS[at]} ${level ?? outcome}`);
  const winner = VARIANTS[attempts.findIndex(({ chosen }) => chosen)] ?? 'none';
  console.log(`${winner.padEnd(8)}${basename(set.repository)} ${set.commit} (${levels.join(', ')})`);
  if (winner !== 'real') console.log(`        ${why}`);
  for (const { name } of attempts) git(dir, 'update-ref', '-d', `refs/heads/sandporch/${name}`);
  const first = (qualifies) => (qualifies(attempts.at(-1)) ? 1 / attempts.filter(qualifies).length : 0);
  return {
    chosen: Number(winner === 'real'),
    firstThatPasses: first(({ level }) => level !== undefined && level !== 'failed'),
    firstProven: first(({ level }) => level === 'proven'),
  };
}

try {
  const { sets } = JSON.parse(readFileSync(join(ROOT, 'scripts/choose/sets.json'), 'utf8'));
  const results = sets.filter(({ commit }) => only.length === 0 || only.includes(commit)).map(measure);
  const share = (way) => `${Math.round((100 * results.reduce((sum, one) => sum + one[way], 0)) / results.length)}%`;
  const ways = ['chosen', 'firstThatPasses', 'firstProven'].map((way) => [way, share(way)]);
  console.log(JSON.stringify({ sets: results.length, ...Object.fromEntries(ways) }));
} finally {
  sandporch('companion', 'stop');
  rmSync(scratch, { recursive: true, force: true });
}
