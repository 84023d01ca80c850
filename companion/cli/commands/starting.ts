import { resolve } from 'node:path';
import type { Command } from 'commander';
import { callerEnvironment, type Client } from '../../client';
import { messageOf, SandporchError, toFailure } from '../../protocol/errors';
import type { Params, Result } from '../../protocol/link/methods';
import type { Methods } from '../../protocol/methods';
import { FROM_FORGE } from '../../protocol/forge-task';
import type { Report } from '../../protocol/report';
import type { ModelChoice } from '../../protocol/shapes';
import { examples } from '../arguments';
import { addAttemptFlags, type AttemptFlags, type Several } from '../attempts/flags';
import { runAttempts } from '../attempts/run';
import { addAttachFlag, readAttachments } from '../attachments';
import type { Cli } from '../cli';
import { textOrInput } from '../input';
import { catchInterrupts } from '../interrupts';
import { Progress } from '../progress';
import { offerSettings, requireSetUp } from '../project-settings';
import { confirm } from '../prompts';
import { addSessionFlags, givenModelFlags, optionsFrom, type SessionFlags } from '../session-flags';
import { EXIT_STATUS, renderReport, renderSandbox } from '../view/report';

export function addStartingCommands(program: Command, cli: Cli): void {
  const runCommand = addSessionFlags(addAttachFlag(program.command('run')));
  const attemptsFrom = addAttemptFlags(runCommand);
  runCommand
    .summary('let an agent do a task, and check the result')
    .description(
      'Opens a session, lets the agent work, checks the result and closes. Ctrl-C stops it and saves the work. ' +
        'Exits 0 if verified, 3 if finished but unchecked, and otherwise 1.',
    )
    .argument('[task]', 'what to do, or - to read it from standard input; optional with --issue or --pr')
    .addHelpText(
      'after',
      examples(
        'run "Make the failing test pass" --check "npm test"',
        'run "Upgrade to Express 5" --allow npm --model anthropic/claude-sonnet-4-5',
        'run "Add a dark theme" --agent claude --check "npm test"',
        'run "Fix the date parser" --attempts 3 --check "npm test"',
        'run --issue 42 --check "npm test"',
        'run - --model openai/qwen3 --base-url http://localhost:8080/v1 < task.md',
      ),
    )
    .action((given: string | undefined, all: SessionFlags & AttemptFlags) => {
      const { flags, several } = attemptsFrom(all);
      const task = given ?? ((flags.issue ?? flags.pr) === undefined ? '' : FROM_FORGE);
      return run(cli, task, flags, several);
    });

  addSessionFlags(program.command('start'))
    .description('open a session with no agent, to drive yourself')
    .addHelpText('after', examples('start --name try', 'start --sandbox container --image node:22 --allow npm'))
    .action((flags: SessionFlags) => start(cli, flags));
}

async function start(cli: Cli, flags: SessionFlags): Promise<void> {
  const { client, opened, progress, interrupted } = await open(cli, flags);
  try {
    const status = await client.request('session.wait', { session: opened.session, until: 'ready' }, interrupted);
    await progress.finish(status.lastSeq);
    requireSetUp(cli, status);
    cli.out.result(opened, (style) => {
      const where = `(${renderSandbox(status.sandbox, style)}) is ready on ${style.accent(opened.branch)}.`;
      return `Session ${style.strong(opened.name)} ${where}`;
    });
  } finally {
    if (interrupted.aborted) await cancelAndStop(client, opened.session);
    await progress.finish();
  }
}

async function run(cli: Cli, taskArgument: string, flags: SessionFlags, several?: Several): Promise<void> {
  const task = await textOrInput(taskArgument);
  if (!task.trim()) throw new SandporchError('usage', 'The task is empty. Say what the agent should do.');
  if (several) return runAttempts(cli, { ...(await startRequest(cli, flags, task)), ...several });
  const { client, opened, progress, interrupted } = await open(cli, flags, task);
  const { session } = opened;
  let report: Report;
  try {
    await client.request('session.wait', { session, until: 'ready' }, interrupted).catch((error: unknown) => {
      // The agent plans while the sandbox starts, so it may give up first. The report says why.
      if (toFailure(error).code !== 'ended') throw error;
    });
    const { lastSeq } = await client.request('session.wait', { session, until: 'ended' }, interrupted);
    await progress.finish(lastSeq);
    report = await client.request('session.report', { session });
  } catch (error) {
    if (client.isOpen && !interrupted.aborted) throw error;
    progress.say(interrupted.aborted ? 'Stopping, and saving the work.' : `${messageOf(error)} Recovering the work.`);
    report = await cancelAndStop(await cli.client(), session);
  } finally {
    await progress.finish();
  }
  process.exitCode = EXIT_STATUS[report.outcome];
  cli.out.result(report, (style) => `\n${renderReport(report, style)}`);
}

async function cancelAndStop(client: Client, session: string): Promise<Report> {
  // Stopping is what saves the work, so nothing may keep it from being tried.
  await client.request('session.cancel', { session }).catch(() => undefined);
  return client.request('session.stop', { session });
}

interface Opening {
  client: Client;
  opened: Result<Methods, 'session.start'>;
  progress: Progress;
  interrupted: AbortSignal;
}

/** Turns flags into a request, and asks a person about what they leave open. */
async function startRequest(cli: Cli, flags: SessionFlags, task?: string): Promise<Params<Methods, 'session.start'>> {
  const { name, project } = flags;
  const dir = project === undefined ? resolve(flags.dir ?? '.') : undefined;
  const env = callerEnvironment();
  const options = optionsFrom(flags);
  const attachments = readAttachments(flags.attach);
  const client = await cli.client();
  if (cli.out.interactive) {
    const pending = dir && (await client.request('project.inspect', { dir, env })).pending;
    if (dir && pending) await offerSettings(cli, dir, pending);
    await client.request('session.attend', {});
  }
  const needsModel = task !== undefined || Object.keys(givenModelFlags(flags)).length > 0;
  if (needsModel) options.model ??= await defaultModel(cli, dir, flags);
  if (dir && !options.checks && !options.adviceOnly) options.checks = await proposeCheck(cli, dir, task !== undefined);
  return { dir, project, name, task, attachments, options, env, keepOpen: false };
}

async function open(cli: Cli, flags: SessionFlags, task?: string): Promise<Opening> {
  const request = await startRequest(cli, flags, task);
  const client = await cli.client();
  const interrupted = catchInterrupts();
  const opened = await client.request('session.start', request);
  if (flags.agentMode === 'terminal') cli.out.note(`To use the agent's interface: sandporch attach ${opened.name}`);
  const showsSteps = task !== undefined && (!cli.out.json || cli.out.interactive);
  return {
    client,
    opened,
    interrupted,
    progress: new Progress(client, cli.out, { session: opened.session, showsSteps }),
  };
}

/** Work cannot be verified without a check. A person is asked about the project's own, and a script is told of it. */
async function proposeCheck(cli: Cli, dir: string, hasTask: boolean): Promise<string[] | undefined> {
  // An error in the settings is for the start to report.
  const project = await cli.request('project.inspect', { dir, env: callerEnvironment() }).catch(() => undefined);
  const command = project?.options.checks?.length ? undefined : project?.suggestedCheck;
  if (command === undefined) return undefined;
  if (cli.out.interactive && hasTask)
    return (await confirm(cli.out, `Check the result with \`${command}\`?`, true)) ? [command] : undefined;
  cli.out.note(`No check was given. To have the work verified with the project's own, pass --check "${command}".`);
  return undefined;
}

/** Undefined for an installed agent, which has its own. */
export async function defaultModel(
  cli: Cli,
  dir: string | undefined,
  flags: SessionFlags,
): Promise<ModelChoice | undefined> {
  const env = callerEnvironment();
  // Outside a project only the user's own settings apply.
  const { model: set, agent } = (await cli.request('project.inspect', { dir: dir ?? cli.home.stateDir, env })).options;
  if ((flags.agent ?? agent?.name ?? 'builtin') !== 'builtin') return undefined;
  const id = set?.id ?? (await cli.request('models.list', { env }))[0]?.id;
  if (!id) {
    const fix =
      'Pass --model PROVIDER/NAME, set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY, or start Ollama.';
    throw new SandporchError('setup', `No model was named, and none was found. ${fix}`);
  }
  cli.out.note(`Using ${id}, ${set ? 'from the settings' : 'the first model found'}. Choose another with --model.`);
  return { ...set, id, ...givenModelFlags(flags) };
}
