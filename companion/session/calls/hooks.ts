import { posix } from 'node:path';
import { SandporchError } from '../../protocol/errors';
import { powerShellWord, toWindowsPath } from '../../protocol/guest/windows';
import { type Hook, hooksAt } from '../../protocol/hooks';
import { LIMITS } from '../../protocol/limits';
import type { FileChange } from '../../protocol/shapes';
import { shellWord } from '../../protocol/shell';
import { runCommand } from '../../terminal';
import type { Fields, Verb, VerbOutcome } from '../../verbs/verb';
import { matches } from '../instructions';
import { cutMiddle, listSome } from '../text';
import type { CallScope } from './services';

type Call = CallScope & { verb: Verb; args: Fields };

const OUTPUT_BYTES = 4000;

/** Runs the user's hooks around an agent's edits and its `finish`, and adds what they print to the result. */
export async function runHooks(call: Call, next: () => Promise<VerbOutcome>): Promise<VerbOutcome> {
  const { verb, args, context, journal, runtime } = call;
  const { hooks, adviceOnly } = journal.state.options;
  if (!hooks || !context.isAgent || adviceOnly) return next();

  if (verb.name === 'finish') {
    const { workspace } = await runtime.ready(context.signal);
    await call.authorship.catchUp(context.signal);
    await runtime.checkpoint();
    const changed = await workspace.changes(workspace.base, workspace.snapshot);
    let passed = true;
    const { text: report } = await call.authorship.asAgent(async () => {
      const ran = await runAll(call, hooksAt('beforeFinish', hooks), changed);
      passed = ran.passed;
      return { result: {}, text: ran.report };
    });
    if (passed || args.give_up === true) return withReport(await next(), report);
    const way = 'Mend that and call finish again. If you cannot, pass give_up and say why.';
    throw new SandporchError('refused', `Not finished.\n${report}\n${way}`);
  }

  if (!isEdit(call)) return next();
  const since = journal.events.length;
  const outcome = await next();
  const changed = journal.events.slice(since).flatMap((event) => (event.kind === 'checkpoint' ? event.changed : []));
  if (changed.length === 0) return outcome;
  return withReport(outcome, (await runAll(call, hooksAt('afterEdit', hooks), changed)).report);
}

/** A model without tools edits by shell commands. For any other, a command such as `git restore` must have its way. */
function isEdit({ verb, journal, isInReply }: Call): boolean {
  if (verb.name !== 'run') return verb.right === 'run' && /^(write|append|edit)_file/.test(verb.name);
  return isInReply && journal.events.findLast((event) => event.kind === 'agent.reply')?.plain === true;
}

async function runAll(
  { runtime, journal, context: { signal } }: Call,
  hooks: Hook[],
  changes: FileChange[],
): Promise<{ report: string; passed: boolean }> {
  const { box, workspace } = await runtime.ready(signal);
  const { root, dir } = journal.state;
  const drive = box.facts.windows?.dir.slice(0, 2);
  const paths = changes.filter(({ status }) => status !== 'deleted').map(({ path }) => path);
  const before = workspace.snapshot;
  const lines: string[] = [];
  let passed = true;
  for (const { command, files, timeoutSeconds = LIMITS.commandDefaultSeconds } of hooks) {
    const chosen = files ? paths.filter((path) => matches(path, [files])) : paths;
    // With no arguments, a formatter would take the whole project.
    if (chosen.length === 0 && (files || /\$\{?[@*1]|[$@]args\b/.test(command))) continue;
    const words = chosen.map((path) => posix.join(box.dir, posix.relative(dir, root), path));
    const { exitCode, output } = await runCommand(box.guest, {
      command: drive
        ? `$args = @(${words.map((path) => powerShellWord(toWindowsPath(path, drive))).join(', ')})\n${command}`
        : `set -- ${words.map(shellWord).join(' ')}; ${command}`,
      ...{ timeoutMs: timeoutSeconds * 1000, signal, noInput: true },
    });
    const printed = cutMiddle(output.trim(), OUTPUT_BYTES);
    const ending = exitCode === null ? `timed out after ${timeoutSeconds} s` : `exited with ${exitCode}`;
    if (exitCode !== 0 || printed)
      lines.push(`The user's hook \`${command}\` ${ending}${printed ? `:\n${printed}` : '.'}`);
    passed &&= exitCode === 0;
  }
  await runtime.checkpoint();
  const rewritten = workspace.snapshot === before ? [] : await workspace.changes(before, workspace.snapshot);
  if (rewritten.length > 0)
    lines.push(
      `The user's hooks changed ${listSome(rewritten.map(({ path }) => path))}. Read before you edit there again.`,
    );
  return { report: lines.join('\n'), passed };
}

function withReport(outcome: VerbOutcome, report: string): VerbOutcome {
  return report ? { ...outcome, text: `${outcome.text}\n\n${report}` } : outcome;
}
