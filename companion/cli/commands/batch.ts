import { resolve } from 'node:path';
import type { Command } from 'commander';
import { callerEnvironment } from '../../client';
import { SandporchError } from '../../protocol/errors';
import { countOf, describeCheck, printable } from '../../protocol/report-text';
import { examples, wholeNumber } from '../arguments';
import { type BatchResult, runBatch } from '../batch/run';
import type { Cli } from '../cli';
import { catchInterrupts } from '../interrupts';
import { addSessionFlags, optionsFrom, type SessionFlags } from '../session-flags';
import { OUTCOME_TONES } from '../view/report';
import { StatusLine } from '../view/status-line';
import { type Style, styleFor } from '../view/style';
import { oneLine, table } from '../view/text';
import { defaultModel } from './starting';

type BatchFlags = SessionFlags & { parallel: number; restart?: boolean };

export function addBatchCommand(program: Command, cli: Cli): void {
  const command = program
    .command('batch')
    .summary('run a list of tasks, several at once')
    .description(
      'Runs each task in a session of its own. Run it again to go on after an interruption: finished tasks are kept. ' +
        'Exits 0 if all are verified, 3 if some are only unchecked, and otherwise 1.',
    )
    .argument('<file>', 'one task a line, or CSV, JSON or YAML with task, name, check and dir')
    .option('--parallel <count>', 'how many at once', wholeNumber(1, 1000), 4)
    .option('--restart', 'forget earlier runs of this file');
  addSessionFlags(command)
    .addHelpText(
      'after',
      examples('batch tasks.txt --parallel 8 --check "npm test"', 'batch tasks.yaml --sandbox kubernetes'),
    )
    .action((file: string, flags: BatchFlags) => batch(cli, resolve(file), flags));
}

async function batch(cli: Cli, file: string, { parallel, restart = false, ...flags }: BatchFlags): Promise<void> {
  if (flags.name ?? flags.project)
    throw new SandporchError('usage', 'Give each task its "name" and "dir" in the file.');
  // Loaded late, so that other commands do not wait for the parsers.
  const [{ readBatch }, { BatchRecord }] = await Promise.all([import('../batch/file'), import('../batch/record')]);
  const tasks = await readBatch(file, (text) => cli.out.note(printable(text)));
  const dir = resolve(flags.dir ?? '.');
  const options = optionsFrom(flags);
  options.model ??= await defaultModel(cli, dir, flags);
  const record = new BatchRecord(cli.home.stateDir, [file, dir, options.checks], tasks, restart);
  const line = new StatusLine(() => cli.out.stderr);
  const interrupted = catchInterrupts();
  let done = 0;
  const showCount = (): void => line.begin(`${done} of ${countOf(tasks.length, 'task')} done`);
  const onResult = (result: BatchResult): void => {
    line.print(`[${++done}/${tasks.length}] ${rowOf(result, styleFor(2)).slice(0, 2).join('  ')}`);
    showCount();
  };
  showCount();
  const client = await cli.client();
  const results = await runBatch(
    { client, record, dir, options, env: callerEnvironment(), restart, interrupted, onResult },
    tasks,
    parallel,
  );
  line.close();

  const outcomes = new Set(results.map((result) => ('outcome' in result ? result.outcome : 'stopped')));
  const isUnfinished = outcomes.has('stopped') || outcomes.has('cancelled');
  process.exitCode = isUnfinished || outcomes.has('unverified') ? 1 : outcomes.has('unchecked') ? 3 : 0;
  cli.out.result(results, (style) =>
    table([['TASK', 'OUTCOME', 'BRANCH', 'EVIDENCE'].map(style.dim), ...results.map((one) => rowOf(one, style))]),
  );
  if (isUnfinished) cli.out.note('Run the same command again to go on with the unfinished tasks.');
}

function rowOf(result: BatchResult, style: Style): string[] {
  const task = oneLine(result.task ?? '', 40);
  if (!('outcome' in result))
    return [
      task,
      result.error ? style.bad('not started') : style.dim('waiting'),
      '',
      oneLine(result.error?.message ?? ''),
    ];
  const { outcome, branch, files, checks, warnings, reason } = result;
  const evidence = [
    ...checks.map((check) => `${oneLine(check.command, 40)}: ${describeCheck(check)}`),
    ...(reason ? [oneLine(reason, 200)] : []),
    [`${countOf(files.length, 'file')} changed`, ...warnings.map(({ code }) => style.warning(code))].join(', '),
  ];
  return [task, style[OUTCOME_TONES[outcome]](outcome), style.plain(branch), evidence.join('\n')];
}
