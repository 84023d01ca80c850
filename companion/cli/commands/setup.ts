import { readFileSync } from 'node:fs';
import { type Command, Option } from 'commander';
import { callerEnvironment, connectIfRunning, dial } from '../../client';
import { errnoOf, SandporchError, toFailure } from '../../protocol/errors';
import { countOf } from '../../protocol/report-text';
import { SANDBOX_KINDS } from '../../protocol/sandboxes';
import type { Diagnosis } from '../../protocol/shapes';
import { PROTOCOL_VERSION } from '../../protocol/version';
import { examples } from '../arguments';
import type { Cli } from '../cli';
import type { ConformanceFlags } from '../conformance';
import type { Style, Tone } from '../view/style';
import { oneLine, table } from '../view/text';
import { addApproveCommand } from './approve';
import { addCleanCommand } from './clean';

const MARKS: Record<Diagnosis['status'], [string, Tone]> = {
  ok: ['✓', 'good'],
  limited: ['!', 'warning'],
  missing: ['✗', 'bad'],
};
const NO_MODELS =
  'No model was found. Set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY, or start Ollama.';
const EXIT_WAIT_MS = 30_000;
const EXIT_POLL_MS = 10;

export function addSetupCommands(program: Command, cli: Cli): void {
  program
    .command('doctor')
    .description('say what works here, and how to mend what does not')
    .option('--conformance', 'try a real sandbox on a throwaway project, and print a result to paste')
    .addOption(
      new Option('--sandbox <kind>', 'the sandbox to try').choices(SANDBOX_KINDS).implies({ conformance: true }),
    )
    .addOption(new Option('--image <image>', 'the image to try').implies({ conformance: true }))
    .addHelpText('after', examples('doctor', 'doctor --conformance --sandbox container'))
    .action(async ({ conformance, sandbox, image }: ConformanceFlags & { conformance?: boolean }) => {
      if (conformance) return (await import('../conformance')).runConformance(cli, { sandbox, image });
      const checks = await cli.request('doctor', { env: callerEnvironment() });
      const ok = checks.every(({ status }) => status !== 'missing');
      if (!ok) process.exitCode = 2;
      cli.out.result({ ok, checks }, (style) => table(checks.map((check) => diagnosisRow(check, style))));
    });

  program
    .command('models')
    .description('list the models that can be used from here')
    .addHelpText('after', examples('models'))
    .action(async () => {
      const models = await cli.request('models.list', { env: callerEnvironment() });
      const rows = models.map(({ id, source }) => [oneLine(id), oneLine(source)]);
      cli.out.result(models, (style) =>
        rows.length > 0 ? table([['MODEL', 'FROM'].map(style.dim), ...rows]) : NO_MODELS,
      );
    });

  addApproveCommand(program, cli);
  addCleanCommand(program, cli);

  const companion = program
    .command('companion')
    .description('see or stop the background process that holds the sessions')
    .addHelpText('after', examples('companion status', 'companion stop'));
  companion
    .command('status')
    .description('say whether it runs, without starting it')
    .action(async () => {
      const found = (await connectIfRunning(cli.home))?.companion;
      cli.out.result({ running: Boolean(found), pid: null, ...found }, () => {
        if (!found) return 'The companion is not running. It starts when it is needed.';
        return `The companion ${found.version} runs as process ${found.pid}, with ${countOf(found.openSessions, 'open session')}.`;
      });
    });
  companion
    .command('stop')
    .description('save and close every session, and end it')
    .action(() => stopCompanion(cli));
}

function diagnosisRow({ name, status, detail, fix }: Diagnosis, style: Style): string[] {
  const [mark, tone] = MARKS[status];
  return [`${style[tone](mark)} ${oneLine(name)}`, style.plain(detail) + (fix ? `\n${style.accent(fix)}` : '')];
}

async function stopCompanion(cli: Cli): Promise<void> {
  const client = await dial(cli.home);
  if (!client) return cli.out.result({ running: false, pid: null }, () => 'The companion was not running.');
  // A companion of another version refuses the handshake, but can still be stopped.
  const pid = (await client.request('hello', { protocol: PROTOCOL_VERSION }).catch(() => undefined))?.pid ?? null;
  await client.request('companion.stop', {}).catch((error: unknown) => {
    if (toFailure(error).code !== 'disconnected') throw error;
  });
  await client.closed;
  const deadline = Date.now() + EXIT_WAIT_MS;
  while (pid !== null && isAlive(pid)) {
    if (Date.now() > deadline) throw new SandporchError('failed', `The companion has not exited. End it: kill ${pid}`);
    await new Promise((wake) => setTimeout(wake, EXIT_POLL_MS));
  }
  cli.out.result({ running: false, pid }, () => 'The companion has stopped.');
}

function isAlive(pid: number): boolean {
  try {
    process.kill(pid, 0);
    // In a container with no init, a process that has exited stays as a zombie.
    return process.platform !== 'linux' || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch (error) {
    return errnoOf(error) === 'EPERM';
  }
}
