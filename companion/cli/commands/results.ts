import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { type Command, Option } from 'commander';
import { callerEnvironment } from '../../client';
import { SandporchError } from '../../protocol/errors';
import { FORGE_KINDS } from '../../protocol/forges';
import type { PublishTarget } from '../../protocol/options';
import { countOf, reportAsMarkdown } from '../../protocol/report-text';
import { examples, sessionCommand, wholeNumber } from '../arguments';
import type { Cli } from '../cli';
import { collectBytes, printBytes } from '../transfer';
import { confirmDelivery } from './proof';
import { publishedRows, renderReport } from '../view/report';
import { hasColour, type Style } from '../view/style';
import { oneLine, table } from '../view/text';

interface ApplyFlags {
  markers?: boolean;
  again?: boolean;
  undo?: boolean;
  dryRun?: boolean;
}

export function addResultCommands(program: Command, cli: Cli): void {
  sessionCommand(program, 'report')
    .description('print the outcome and its evidence')
    .addOption(new Option('--markdown', 'print it as Markdown').conflicts('json'))
    .addHelpText('after', examples('report fix', 'report fix --markdown > report.md'))
    .action(async (session: string, { markdown }: { markdown?: boolean }) => {
      const report = await cli.request('session.report', { session });
      const isUnderWay = !cli.out.json && (await cli.request('session.status', { session })).outcome === undefined;
      cli.out.result(report, (style) =>
        markdown ? reportAsMarkdown(report, isUnderWay).trimEnd() : renderReport(report, style, isUnderWay),
      );
    });

  sessionCommand(program, 'diff')
    .description("print the session's changes as a patch")
    .argument('[paths...]', 'only these files or folders, from here or as the report names them')
    .option('--stat', 'print how much each file changed instead')
    .addHelpText('after', examples('diff fix', 'diff fix --stat', 'diff fix src/cart.js'))
    .action((session: string, paths: string[], { stat }: { stat?: boolean }) => diff(cli, session, paths, stat));

  sessionCommand(program, 'apply')
    .description('bring the changes into your working tree; a conflict changes nothing')
    .argument('[files...]', 'only these, from here or as the report names them')
    .option('--markers', 'write conflict markers instead of refusing')
    .option('--again', 'also bring back what you took out after an earlier apply')
    .addOption(
      new Option('--undo', 'put back what the last apply replaced, and keep your edits since').conflicts('again'),
    )
    .option('--dry-run', 'only say what would change')
    .addHelpText('after', examples('apply fix', 'apply fix src/cart.js --markers', 'apply fix --undo'))
    .action((session: string, files: string[], flags: ApplyFlags) => apply(cli, session, files, flags));

  sessionCommand(program, 'publish')
    .description('push the branch, and open a pull request or make a release')
    .option('--remote <name-or-url>', 'where to push (default: origin)')
    .option('--pull-request', 'open or update one, with the evidence as its body')
    .option('--no-pull-request', 'do not, whatever the settings say')
    .option('--release', 'make a numbered release with the artifacts')
    .option('--create-repository', 'create the repository if it does not exist')
    .addOption(new Option('--forge <kind>', 'if the address does not tell').choices(FORGE_KINDS))
    .option('--forge-url <url>', "the forge's address, if it differs from the remote's")
    .option('--include-uncommitted', 'also publish the work that you had not committed at the start')
    .addHelpText('after', examples('publish fix', 'publish fix --pull-request'))
    .action((session: string, { json, ...target }: PublishTarget & { json?: boolean }) =>
      publish(cli, session, target),
    );

  sessionCommand(program, 'download')
    .description("save the session's artifacts")
    .option('--to <dir>', 'where to put them (default: here)')
    .addHelpText('after', examples('download game --to ~/Downloads'))
    .action(async (session: string, { to = '.' }: { to?: string }) => {
      const saved = await cli.request('work.download', { session, to: resolve(to) });
      cli.out.result(saved, (style) => saved.files.map(style.plain).join('\n') || 'This session has no artifacts.');
    });

  sessionCommand(program, 'checkpoint')
    .description('mark a point to rewind to')
    .addHelpText('after', examples('checkpoint fix'))
    .action(async (session: string) => {
      const made = await cli.request('work.checkpoint', { session });
      cli.out.result(made, () => `${made.checkpoint}`);
    });

  sessionCommand(program, 'rewind')
    .description('restore the files, tasks and conversation of an earlier point')
    .argument('<checkpoint>', 'a number from "checkpoint" or "events"', wholeNumber(0))
    .addHelpText('after', examples('rewind fix 42'))
    .action(async (session: string, to: number) => {
      const undo = await cli.request('work.rewind', { session, to });
      cli.out.result(undo, (style) => style.plain(`Rewound. To undo: sandporch rewind ${session} ${undo.checkpoint}`));
    });
}

async function diff(cli: Cli, session: string, names: string[], stat?: boolean): Promise<void> {
  const paths = names.length > 0 ? names : undefined;
  const request = (channel: number): Promise<unknown> => cli.request('work.diff', { session, channel, paths, stat });
  if (!cli.out.json && (stat || !hasColour(1))) return printBytes(cli, request);
  const patch = (await collectBytes(cli, request)).toString();
  const files = cli.out.json ? await cli.request('work.changes', { session, paths }) : [];
  cli.out.result({ diff: patch, files }, (style) => paintPatch(patch, style));
}

function paintPatch(patch: string, style: Style): string {
  const paint = (line: string): string => {
    if (/^(diff |index |\+\+\+ |--- )/.test(line)) return style.strong(line);
    const tone = { '+': style.good, '-': style.bad, '@': style.accent }[line.charAt(0)] ?? style.plain;
    return tone(line);
  };
  return patch.replace(/\n$/, '').split('\n').map(paint).join('\n');
}

async function apply(cli: Cli, session: string, chosen: string[], flags: ApplyFlags): Promise<void> {
  const { markers, again, undo, dryRun } = flags;
  const files = chosen.length > 0 ? chosen : undefined;
  if (undo && files) throw new SandporchError('usage', '--undo takes back the whole of the last apply. Name no files.');
  const caveats = undo ? [] : await confirmDelivery(cli, session, 'Apply');
  const { root } = await cli.request('session.status', { session });
  const applied = await (undo
    ? cli.request('work.undoApply', { session, markers, dryRun })
    : cli.request('work.apply', { session, files, markers, again, dryRun, env: callerEnvironment() }));
  const isToldAlready = applied.warnings.some(({ code }) => code === 'changed-after-checks');
  const more = caveats.filter(({ code }) => code !== 'not-verified' || !isToldAlready);
  cli.out.result({ ...applied, warnings: [...applied.warnings, ...more] }, (style) => {
    const count = applied.files.length;
    const verb = undo ? (dryRun ? 'Would put back' : 'Put back') : dryRun ? 'Would change' : 'Changed';
    const done = `${verb} ${countOf(count, 'file')} in ${oneLine(root)}`;
    const nothing = undo ? 'Your files are already as they were before that apply.' : 'There is nothing to apply.';
    return [
      count > 0 ? `${done}:` : applied.conflicts.length > 0 ? `${done}.` : nothing,
      ...applied.files.map((path) => `  ${oneLine(path)}`),
      ...applied.conflicts.map((path) => style.bad(`Conflict in ${oneLine(path)}`)),
      ...applied.warnings.map(({ message }) => style.warning(`! ${oneLine(message)}`)),
    ].join('\n');
  });
}

async function publish(cli: Cli, session: string, target: PublishTarget): Promise<void> {
  if (target.remote && isPathFromHere(target.remote)) target.remote = resolve(target.remote);
  const warnings = await confirmDelivery(cli, session, 'Publish');
  const published = await cli.request('work.publish', { session, target, env: callerEnvironment() });
  // Some steps may have worked, so their links stay beside the error.
  const error = published.errors.length > 0 ? { code: 'failed', message: published.errors.join('\n') } : undefined;
  if (error) process.exitCode = 1;
  cli.out.result(
    { ...published, warnings: warnings.length > 0 ? warnings : undefined, error },
    (style) => table(publishedRows(published, style)) || 'Published.',
  );
  if (cli.out.json || !published.branchUrl) return;
  const { heldBack, name } = await cli.request('session.report', { session });
  if (heldBack.length === 0) return;
  const left = `The branch lacks ${countOf(heldBack.length, 'held-back file')}.`;
  cli.out.note(`${left} See "sandporch report ${name}".`, 'warning');
}

/** The companion would look for it from the project's root. A bare word may be a remote's name, whatever is here. */
function isPathFromHere(remote: string): boolean {
  return /^\.\.?(\/|$)/.test(remote) || (/\.git\/?$/.test(remote) && existsSync(remote));
}
