// Measures a model on small tasks with hidden checks, or writes its predictions for SWE-bench. See docs/models.md.
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { execa } from 'execa';
import { attempt } from './eval/attempt.mjs';
import { predict } from './eval/swe-bench.mjs';
import { openPredictions, readInstances } from './eval/swe-bench-files.mjs';
import { TASKS } from './eval/tasks.mjs';
import { build, ROOT, say } from './lib/run.mjs';

const CLI = join(ROOT, 'dist/cli.cjs');
const MODEL_FLAGS = ['model', 'base-url', 'api', 'effort', 'context-tokens'];
const AGENT_FLAGS = [...MODEL_FLAGS, 'max-steps', 'max-tokens', 'max-seconds', 'max-cost', 'price'];
const SANDBOX_FLAGS = ['sandbox', 'image'];
const SWE_BENCH_FLAGS = ['swe-bench', 'predictions', 'repos'];
const DEFAULTS = { 'max-steps': '40', 'max-seconds': '900' };
const SWE_BENCH_DEFAULTS = {
  'max-steps': '100',
  'max-seconds': '3600',
  predictions: 'predictions.jsonl',
  repos: 'https://github.com',
};
/** By then the cause is the key, the engine or the network, and not one task. */
const MOST_ERRORS_IN_A_ROW = 3;
const USAGE = `Usage: npm run eval -- --model PROVIDER/NAME [--task NAME]... [--json] [--no-build]
                       [--swe-bench TASKS.jsonl [--predictions OUT.jsonl] [--repos FOLDER_OR_URL]]
Passed on to "sandporch run": ${[...AGENT_FLAGS, ...SANDBOX_FLAGS].map((flag) => `--${flag}`).join(' ')}
Tasks without --swe-bench: ${TASKS.map(({ name }) => name).join(', ')}`;

function readFlags() {
  const texts = [...AGENT_FLAGS, ...SANDBOX_FLAGS, ...SWE_BENCH_FLAGS].map((flag) => [flag, { type: 'string' }]);
  const switches = ['json', 'no-build', 'help'].map((flag) => [flag, { type: 'boolean' }]);
  const options = { ...Object.fromEntries([...texts, ...switches]), task: { type: 'string', multiple: true } };
  const { values } = parseArgs({ options });
  if (!values.model && !values.help) throw new Error(USAGE);
  if (values['swe-bench']) return { ...SWE_BENCH_DEFAULTS, ...values };
  if (SWE_BENCH_FLAGS.some((flag) => flag in values)) throw new Error(`Name the tasks with --swe-bench.\n${USAGE}`);
  return { ...DEFAULTS, ...values };
}

function chosen(tasks, wanted) {
  const unknown = wanted?.find((one) => !tasks.some(({ name }) => name === one));
  if (unknown) throw new Error(`There is no task named ${unknown}.\n${USAGE}`);
  return tasks.filter(({ name }) => wanted?.includes(name) ?? true);
}

/** Runs `use` with a companion of its own, in a folder that is removed afterwards. */
async function withSandporch(flags, use) {
  if (!(flags['no-build'] ? existsSync(CLI) : await build()))
    throw new Error('There is no build. Run "npm run build".');
  const interruption = new AbortController();
  const { signal } = interruption;
  for (const name of ['SIGINT', 'SIGTERM']) process.on(name, () => interruption.abort(new Error('Interrupted.')));
  const folder = mkdtempSync(join(tmpdir(), 'sandporch-eval-'));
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
  try {
    return await use({ folder, sandporch, signal, agentFlags: pick(AGENT_FLAGS), sandboxFlags: pick(SANDBOX_FLAGS) });
  } finally {
    await execa(process.execPath, [CLI, 'companion', 'stop'], { env, reject: false });
    rmSync(folder, { recursive: true, force: true });
  }
}

/** A model that cannot be reached has not failed a task, and a score of nought would say that it had. */
function requireReply({ steps, reason }) {
  if (steps === 0) throw new Error(reason ?? 'The model gave no reply.');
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

async function runOwnTasks(flags) {
  const tasks = chosen(TASKS, flags.task);
  const results = [];
  await withSandporch(flags, async (setting) => {
    for (const task of tasks) {
      const result = await attempt(task, setting);
      requireReply(result);
      results.push(result);
      say(describe(result));
    }
  });
  const totals = totalsOf(results);
  if (flags.json) return console.log(JSON.stringify({ model: flags.model, ...totals, results }));
  console.log(`${flags.model}
Solved               ${totals.solved} of ${totals.tasks}
Falsely called done  ${totals.falselyDone} (${totals.falselyVerified} of them reported as verified)
Steps                ${totals.steps}
Tokens               ${totals.tokens}${totals.costUsd ? ` ($${totals.costUsd.toFixed(2)})` : ''}`);
}

async function runSweBench(flags) {
  const instances = chosen(readInstances(flags['swe-bench']), flags.task);
  const predictions = openPredictions(flags.predictions, `sandporch/${flags.model}`);
  const left = instances.filter(({ name }) => !predictions.done.has(name));
  const [results, errors] = [[], []];
  await withSandporch(flags, async (setting) => {
    let errorsInARow = 0;
    for (const instance of left) {
      try {
        const { patch, ...result } = await predict(instance, { ...setting, repos: flags.repos });
        requireReply(result);
        predictions.add(instance.name, patch);
        results.push(result);
        errorsInARow = 0;
        say(`${result.name}  ${result.outcome}, ${result.files.length} changed, ${result.steps} steps`);
      } catch (error) {
        setting.signal.throwIfAborted();
        errors.push({ name: instance.name, message: error.message });
        say(`${instance.name}  not run: ${error.message}`);
        if (++errorsInARow === MOST_ERRORS_IN_A_ROW) break;
      }
    }
  });
  const { steps, tokens, costUsd } = totalsOf(results);
  const [tasks, missing] = [instances.length, left.length - results.length];
  if (missing > 0) process.exitCode = 1;
  const summary = { model: flags.model, tasks, predicted: tasks - missing, steps, tokens, costUsd, results, errors };
  if (flags.json) return console.log(JSON.stringify(summary));
  console.log(`${flags.predictions} has ${summary.predicted} of ${tasks} predictions.${missing > 0 ? ' Run this again for the rest.' : ''}
This run took ${steps} steps and ${tokens} tokens${costUsd ? ` ($${costUsd.toFixed(2)})` : ''}. To score them:
python -m swebench.harness.run_evaluation --dataset_name ${flags['swe-bench']} --predictions_path ${flags.predictions} --run_id sandporch`);
}

async function main() {
  const flags = readFlags();
  if (flags.help) return console.log(USAGE);
  return flags['swe-bench'] ? runSweBench(flags) : runOwnTasks(flags);
}

await main().catch((error) => {
  say(error.message);
  process.exitCode = 2;
});
