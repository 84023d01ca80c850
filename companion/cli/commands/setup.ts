import { type Command, Option } from 'commander';
import { callerEnvironment, connectIfRunning } from '../../client';
import { countOf } from '../../protocol/report-text';
import { SANDBOX_KINDS } from '../../protocol/sandboxes';
import type { Diagnosis } from '../../protocol/shapes';
import { examples } from '../arguments';
import type { Cli } from '../cli';
import type { ConformanceFlags } from '../conformance';
import { stopCompanion } from '../stop-companion';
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
    .action(async () => {
      const stopped = await stopCompanion(cli.home);
      cli.out.result({ running: false, pid: stopped?.pid ?? null }, () =>
        stopped ? 'The companion has stopped.' : 'The companion was not running.',
      );
    });
}

function diagnosisRow({ name, status, detail, fix }: Diagnosis, style: Style): string[] {
  const [mark, tone] = MARKS[status];
  return [`${style[tone](mark)} ${oneLine(name)}`, style.plain(detail) + (fix ? `\n${style.accent(fix)}` : '')];
}
