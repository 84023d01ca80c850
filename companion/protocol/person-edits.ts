import type { EventOf, SessionEvent } from './events';
import type { FileChange } from './shapes';

/** What people did to the files, in a takeover or outside one. */
export type PersonEdit = EventOf<'control.returned' | 'person.edited'>;

const SHOWN_CHARS = 3000;

/** Whether the event has news for the agent. What happens during a takeover is told at its end, all at once. */
export function isPersonEdit(event: SessionEvent): event is PersonEdit {
  return event.kind === 'control.returned' || (event.kind === 'person.edited' && !event.inTakeover);
}

/** Whether calls that were chosen before this event must be dropped. */
export function outdatesCalls(event: SessionEvent): event is PersonEdit {
  return isPersonEdit(event) && event.files.length > 0;
}

/** The edit in words for a model. */
export function describePersonEdit(edit: PersonEdit): string {
  const { kind, commands, files } = edit;
  const list = (lines: string[]): string => {
    const text = lines.join('\n');
    return text.length > SHOWN_CHARS ? `${text.slice(0, SHOWN_CHARS).replace(/[\uD800-\uDBFF]$/, '')}…` : text;
  };
  const cause = kind === 'person.edited' && edit.overlaps ? ', through them or through your own command' : '';
  return [
    kind === 'control.returned' ? 'The user took over for a while, and has handed back.' : 'The user changed files.',
    commands.length > 0 && `They ran:\n${list(commands)}`,
    files.length > 0
      ? `Files that changed${cause}:\n${list(files.map(({ path, status }) => `${status} ${path}`))}\n` +
        'Keep their changes, and read these files again before you change them.'
      : 'No file changed.',
  ]
    .filter(Boolean)
    .join('\n\n');
}

/** Changes that followed each other, as one for each file. */
export function netChanges(changes: readonly FileChange[]): FileChange[] {
  const net = new Map<string, FileChange>();
  for (const change of changes) {
    const earlier = net.get(change.path)?.status;
    if (earlier === 'added' && change.status === 'deleted') net.delete(change.path);
    else if (earlier === 'deleted' && change.status === 'added')
      net.set(change.path, { ...change, status: 'modified' });
    else if (earlier !== 'added') net.set(change.path, change);
  }
  return [...net.values()];
}

/** For a person who takes over while this command of the agent's runs. */
export function describeBusyKeyboard(command: string): string {
  const [line = ''] = command.trim().split('\n');
  const shown = line.length > 80 || line !== command.trim() ? `${line.slice(0, 80)} …` : line;
  return `The agent's command is still running, and gets what you type: ${shown}\nWait for it, or end it with Ctrl+C in the terminal.`;
}
