// Measures a model on small tasks with hidden checks. See docs/models.md.
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { execa } from 'execa';
import { attempt } from './eval/attempt.mjs';
import { TASKS } from './eval/tasks.mjs';
import { build, ROOT, say } from './lib/run.mjs';

const CLI = join(ROOT, 'dist/cli.cjs');
const AGENT_FLAGS = ['model', 'base-url', 'api', 'effort', 'context-tokens', 'max-steps', 'max-tokens', 'max-seconds'];
const SANDBOX_FLAGS = ['sandbox', 'image'];
const USAGE = `Usage: npm run eval -- --model PROVIDER/NAME [--task NAME]... [--json] [--no-build]
Passed on to "sandporch run": ${[...AGENT_FLAGS, ...SANDBOX_FLAGS].map((flag) => `--${flag}`).join(' ')}
Tasks: ${TASKS.map(({ name }) => name).join(', ')}`;

function readFlags() {
  const passedOn = [...AGENT_FLAGS, ...SANDBOX_FLAGS].map((flag) => [flag, { type: 'string' }]);
  const switches = ['json', 'no-build', 'help'].map((flag) => [flag, { type: 'boolean' }]);
  const options = { ...Object.fromEntries([...passedOn, ...switches]), task: { type: 'string', multiple: true } };
  const flags = { 'max-steps': '40', 'max-seconds': '900', ...parseArgs({ options }).values };
  const unknown = flags.task?.find((wanted) => !TASKS.some(({ name }) => name === wanted));
  if (unknown) throw new Error(`There is no task named ${unknown}.\n${USAGE}`);
  if (!flags.model && !flags.help) throw new Error(USAGE);
  return flags;
}

async function measure(flags, folder, signal) {
  const env = { SANDPORCH_HOME: join(folder, 'home') };
  const sandporch = async ([command, ...args], input = '') => {
    signal.throwIfAborted();
    const options = { env, input, reject: false, cancelSignal: signal };
    const { stdout, stderr } = await execa(process.execPath, [CLI, command, '--json', ...args], options);
    signal.throwIfAborted();
    const value = stdout ? JSON.parse(stdout) : { error: { message: stderr } };
    if (value.error) throw new Error(value.error.message);
    return value;
  };
  const pick = (names) => names.flatMap((name) => (flags[name] ? [`--${name}`, flags[name]] : []));
  const setting = { folder, sandporch, agentFlags: pick(AGENT_FLAGS), sandboxFlags: pick(SANDBOX_FLAGS) };
  const results = [];
  try {
    for (const task of TASKS.filter(({ name }) => flags.task?.includes(name) ?? true)) {
      const result = await attempt(task, setting);
      // A model that cannot be reached has not failed a task, and a score of nought would say that it had.
      if (result.steps === 0) throw new Error(result.reason ?? 'The model gave no reply.');
      results.push(result);
      say(describe(result));
    }
    return results;
  } finally {
    await execa(process.execPath, [CLI, 'companion', 'stop'], { env, reject: false });
  }
}

function describe({ name, solved, falselyDone, outcome, steps, tokens, warnings }) {
  const verdict = solved ? 'solved' : falselyDone ? 'FALSELY DONE' : 'not solved';
  const counts = `${`${steps}`.padStart(3)} steps ${`${tokens}`.padStart(8)} tokens`;
  return `${name.padEnd(17)}${verdict.padEnd(14)}${outcome.padEnd(11)}${counts}  ${warnings.join(' ')}`.trimEnd();
}

function totalsOf(results) {
  const sum = (of) => results.reduce((total, result) => total + Number(of(result) ?? 0), 0);
  return {
    tasks: results.length,
    solved: sum(({ solved }) => solved),
    falselyDone: sum(({ falselyDone }) => falselyDone),
    falselyVerified: sum(({ falselyDone, outcome }) => falselyDone && outcome === 'verified'),
    steps: sum(({ steps }) => steps),
    tokens: sum(({ tokens }) => tokens),
    costUsd: sum(({ costUsd }) => costUsd) || undefined,
  };
}

async function main() {
  const flags = readFlags();
  if (flags.help) return console.log(USAGE);
  if (!(flags['no-build'] ? existsSync(CLI) : await build()))
    throw new Error('There is no build. Run "npm run build".');
  const interruption = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => interruption.abort(new Error('Interrupted.')));
  const folder = mkdtempSync(join(tmpdir(), 'sandporch-eval-'));
  const results = await measure(flags, folder, interruption.signal).finally(() =>
    rmSync(folder, { recursive: true, force: true }),
  );
  const totals = totalsOf(results);
  if (flags.json) return console.log(JSON.stringify({ model: flags.model, ...totals, results }));
  console.log(`${flags.model}
Solved               ${totals.solved} of ${totals.tasks}
Falsely called done  ${totals.falselyDone} (${totals.falselyVerified} of them reported as verified)
Steps                ${totals.steps}
Tokens               ${totals.tokens}${totals.costUsd ? ` ($${totals.costUsd.toFixed(2)})` : ''}`);
}

await main().catch((error) => {
  say(error.message);
  process.exitCode = 2;
});
