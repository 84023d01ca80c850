import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Row, StepRow } from '../companion/protocol/panel';
import { Icon } from './icon';
import { FileLink, Output, Tool } from './parts';
import { post, run, useRole, useStore } from './store';
import { durationOf, exactly, lastLines } from './text';

/** A diff up to this long shows without a click. */
const SMALL_DIFF_LINES = 14;
const LIVE_LINES = 8;

/** Any other verb shows under its own name. */
const VERBS: Record<string, [icon: string, label: string]> = {
  run: ['terminal', ''],
  read_file: ['eye', 'Read'],
  write_file: ['new-file', 'Write'],
  append_file: ['edit', 'Append to'],
  edit_file: ['edit', 'Edit'],
  list_dir: ['folder', 'List'],
  search_files: ['search', 'Search for'],
  git_commit: ['git-commit', 'Commit'],
  web_search: ['globe', 'Search the web for'],
  read_page: ['globe', 'Read'],
  research: ['book', 'Look up'],
  screenshot: ['device-camera', 'Screenshot'],
  wait: ['watch', 'Wait, in seconds:'],
};

export function Step({ row }: { row: Row & StepRow }): VNode {
  const { verb, subject, state, path, diff, text, rewindTo, by, exitCode, picture } = row;
  const you = useStore(({ state }) => state?.room?.you ?? 'owner');
  const mayRewind = useRole() !== 'viewer';
  const [icon, label] = VERBS[verb] ?? ['tools', verb.charAt(0).toUpperCase() + verb.slice(1).replaceAll('_', ' ')];
  const lines = diff?.trimEnd().split('\n');
  const [chosen, setOpen] = useState<boolean>();
  const open = chosen ?? (state === 'failed' || picture || (lines !== undefined && lines.length <= SMALL_DIFF_LINES));
  const failed = state === 'failed' || (exitCode !== undefined && exitCode !== 0);
  // The exit code is in the row already.
  const output = (exitCode === undefined ? text : text?.replace(/\[exit code \d+\]\s*$/, ''))?.trimEnd();
  return (
    <div class={`step${open ? ' open' : ''}`}>
      <div class="line">
        <button
          type="button"
          class="toggle"
          aria-expanded={open}
          aria-label={path && `${label} ${path}`}
          onClick={() => setOpen(!open)}
        >
          {state === 'running' ? (
            <RunningIcon />
          ) : (
            <Icon icon={failed ? 'error' : icon} tone={failed ? 'error' : 'plain'} />
          )}
          <Icon icon={open ? 'chevron-down' : 'chevron-right'} />
          {label && <span class="verb">{label}</span>}
          {!path && subject && <code class="subject">{exactly(subject)}</code>}
        </button>
        {path && <FileLink path={path} />}
        <span class="facts">
          {by !== 'agent' && <span>by {by === you ? 'you' : by}</span>}
          {lines && <DiffSize lines={lines} />}
          <Ending row={row} />
        </span>
        {rewindTo === undefined || !mayRewind ? (
          <span class="tool-gap" />
        ) : (
          <Tool icon="history" label="Rewind to here" onClick={run('rewind', { to: rewindTo })} />
        )}
      </div>
      {state === 'running' && <LiveOutput id={row.id} whole={open} />}
      {open && picture && <Picture call={row.id} />}
      {open &&
        !picture &&
        state !== 'running' &&
        (lines ? <Diff lines={lines} /> : <Output text={output || 'No output.'} />)}
    </div>
  );
}

function Picture({ call }: { call: number }): VNode | null {
  const url = useStore(({ pictures }) => pictures[call]);
  useEffect(() => void (url === undefined && post({ type: 'picture', call })), [call]);
  if (url === null) return <Output text="This picture is no longer kept." />;
  return url ? <img class="picture" src={url} alt="The machine's screen" /> : null;
}

function RunningIcon(): VNode {
  const waits = useStore(({ state }) => state?.state === 'waiting' || state?.state === 'held');
  return waits ? <Icon icon="watch" label="waiting" /> : <Icon icon="loading" tone="busy" label="running" />;
}

function Ending({ row: { state, exitCode, timedOut, durationMs } }: { row: StepRow }): VNode | null {
  if (state === 'interrupted') return <span>interrupted</span>;
  if (exitCode === undefined) return state === 'failed' ? <span>failed</span> : null;
  return (
    <>
      <span class={exitCode === 0 ? 'exit' : 'exit bad'}>
        {timedOut ? 'timed out' : exitCode === null ? 'stopped' : `exit ${exitCode}`}
      </span>
      {durationMs !== undefined && <span class="duration">{durationOf(durationMs)}</span>}
    </>
  );
}

function LiveOutput({ id, whole }: { id: number; whole: boolean }): VNode | null {
  const text = useStore(({ live }) => live.outputs[id]);
  return text?.trim() ? <Output text={whole ? text : lastLines(text, LIVE_LINES)} /> : null;
}

const KINDS: Record<string, string> = { '+': 'added', '-': 'removed', '@': 'hunk', '\\': 'hunk' };

function DiffSize({ lines }: { lines: string[] }): VNode {
  const count = (sign: string): number => lines.filter((line) => line.startsWith(sign)).length;
  return (
    <span>
      +{count('+')} −{count('-')}
    </span>
  );
}

function Diff({ lines }: { lines: string[] }): VNode {
  const shown = lines[0]?.startsWith('@@') ? lines.slice(1) : lines;
  return (
    <pre class="output diff" tabIndex={0}>
      {shown.map((line) => (
        <span class={KINDS[line.charAt(0)]}>
          {line.startsWith('@@') ? '⋯' : exactly(`${line.charAt(0)} ${line.slice(1).replace(/\r$/, '')}`)}
        </span>
      ))}
    </pre>
  );
}
