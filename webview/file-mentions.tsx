import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import { post, setDraft, useStore } from './store';

const SHOWN = 6;
const BEING_TYPED = /(?<=^|\s)@([^\s"]*)$/;

export function mentionOf(path: string): string {
  return /\s/.test(path) ? `@"${path}" ` : `@${path} `;
}

/** Offers the project's files while a word that starts with `@` is typed at the end of the message. */
export function FileMentions({ isOn, children }: { isOn: boolean; children: ComponentChildren }): VNode {
  const draft = useStore((store) => store.draft);
  const files = useStore((store) => store.projectFiles);
  const [chosen, setChosen] = useState(0);
  const [dismissedAt, setDismissedAt] = useState<string>();
  const typed = isOn && draft !== dismissedAt ? BEING_TYPED.exec(draft)?.[1] : undefined;
  useEffect(() => void (typed !== undefined && post({ type: 'listFiles' })), [typed !== undefined]);
  useEffect(() => setChosen(0), [typed]);
  const offered = useMemo(() => (typed === undefined ? [] : bestMatches(files, typed)), [files, typed]);

  const accept = (path: string): void => setDraft(draft.replace(BEING_TYPED, () => mentionOf(path)));
  const onKey = (event: KeyboardEvent): void => {
    const path = offered[chosen];
    if (path === undefined || event.isComposing || event.shiftKey) return;
    if (event.key === 'Escape') setDismissedAt(draft);
    else if (event.key === 'ArrowDown') setChosen((chosen + 1) % offered.length);
    else if (event.key === 'ArrowUp') setChosen((chosen + offered.length - 1) % offered.length);
    else if (event.key === 'Tab' || (event.key === 'Enter' && path !== typed)) accept(path);
    else return;
    event.preventDefault();
    event.stopPropagation();
  };
  return (
    <div onKeyDownCapture={onKey}>
      {offered.length > 0 && (
        <ul class="mentions" role="listbox" aria-label="Files" aria-live="polite">
          {offered.map((path, index) => (
            <li
              role="option"
              aria-selected={index === chosen}
              // A click would take the focus from the message box.
              onMouseDown={(event) => (event.preventDefault(), accept(path))}
            >
              {path}
            </li>
          ))}
        </ul>
      )}
      {children}
    </div>
  );
}

/** Those whose name starts with the text come first, and then the shortest. */
function bestMatches(files: string[], typed: string): string[] {
  const wanted = typed.toLowerCase();
  const rank = (path: string): number => (`/${path}`.toLowerCase().includes(`/${wanted}`) ? 0 : 10_000) + path.length;
  return files
    .filter((path) => path.toLowerCase().includes(wanted))
    .sort((one, other) => rank(one) - rank(other))
    .slice(0, SHOWN);
}
