import { useLayoutEffect, useState } from 'preact/hooks';
import type {
  FromPanel,
  PanelLive,
  PanelCommand,
  PanelState,
  PanelVerification,
  Row,
  Target,
  ToPanel,
} from '../companion/protocol/panel';
import type { Upload } from '../companion/protocol/attachments';
import type { Role } from '../companion/protocol/room';

/** What outlives a reload. The extension reads `session` from it to restore the panel. */
interface Saved {
  session?: string;
  draft?: string;
  answers?: Record<string, string>;
}

declare function acquireVsCodeApi(): {
  postMessage(message: FromPanel): void;
  getState(): Saved | undefined;
  setState(state: Saved): void;
};

interface Store {
  state?: PanelState;
  verification?: PanelVerification;
  rows: Row[];
  /** How many rows come before the first one here. */
  earlier: number;
  live: PanelLive;
  unavailable?: string;
  /** By the number of the call. Null if it is gone. */
  pictures: Record<number, string | null>;
  /** What is typed in the message box. */
  draft: string;
  attachments: Upload[];
  projectFiles: string[];
  /** What is typed in each question's own box, by the question's id. */
  answers: Record<string, string>;
}

const editor = acquireVsCodeApi();
const listeners = new Set<() => void>();
const store: Store = {
  rows: [],
  earlier: 0,
  pictures: {},
  attachments: [],
  projectFiles: [],
  live: { reply: '', answer: '', outputs: {} },
  draft: editor.getState()?.draft ?? '',
  answers: editor.getState()?.answers ?? {},
};

function change(part: Partial<Store>): void {
  Object.assign(store, part);
  for (const listener of listeners) listener();
}

/** One value of the store. The component is drawn again only when that value changes. */
export function useStore<T>(select: (store: Store) => T): T {
  const value = select(store);
  const [, redraw] = useState({});
  useLayoutEffect(() => {
    const listener = (): void => void (Object.is(select(store), value) || redraw({}));
    listeners.add(listener);
    return () => void listeners.delete(listener);
  });
  return value;
}

export function receive(message: ToPanel): void {
  switch (message.type) {
    case 'rows': {
      const rows = new Map([...(message.replace ? [] : store.rows), ...message.rows].map((row) => [row.id, row]));
      return change({ rows: [...rows.values()].sort((a, b) => a.id - b.id), earlier: message.earlier });
    }
    case 'state':
      editor.setState({ ...editor.getState(), session: message.state.session });
      return change({ state: message.state, unavailable: undefined });
    case 'live':
      return change({ live: message.live });
    case 'verification':
      return change({ verification: message.verification });
    case 'unavailable':
      return change({ unavailable: message.reason });
    case 'picture':
      return change({ pictures: { ...store.pictures, [message.call]: message.url ?? null } });
    case 'files':
      return change({ projectFiles: message.paths });
    case 'unsent':
      changeAttachments((later) => [...(message.attachments ?? []), ...later]);
      return setDraft([message.text, store.draft].filter(Boolean).join('\n'));
  }
}

/** The user's role. In a session that is not shared, they are the owner. */
export function useRole(): Role {
  return useStore(({ state }) => state?.room?.role ?? 'owner');
}

export function setDraft(draft: string): void {
  editor.setState({ ...editor.getState(), draft });
  change({ draft });
}

export function changeAttachments(edit: (attachments: Upload[]) => Upload[]): void {
  change({ attachments: edit(store.attachments) });
}

export function setAnswer(question: string, text: string): void {
  const answers = { ...store.answers, [question]: text };
  editor.setState({ ...editor.getState(), answers });
  change({ answers });
}

export function post(message: FromPanel): void {
  editor.postMessage(message);
}

/** A click handler that runs one of the extension's commands on this session. */
export function run(name: PanelCommand, target?: Omit<Target, 'session'>): () => void {
  return () => post({ type: 'command', name, target });
}
