import type { SessionEvent } from './events';

export interface Child {
  session: string;
  name: string;
  seq: number;
  /** What is set aside for it, or once it has ended, what it used. */
  steps: number;
  tokens: number;
  /** Where its work is. Absent once it has ended with none, and in logs of version 0.1.0, which record no merges. */
  branch?: string;
  /** The event that merged it, and whether a rewind has gone back past that. */
  merged?: { seq: number; isUndone: boolean };
}

export interface ChildState {
  children: Child[];
}

export function childChangeFrom(state: ChildState, event: SessionEvent): Partial<ChildState> | undefined {
  switch (event.kind) {
    case 'child.spawned': {
      const { child: session, name, seq, steps, tokens, branch } = event;
      return { children: [...state.children, { session, name, seq, steps, tokens, branch }] };
    }
    case 'child.ended': {
      const { child, steps, tokens, isEmpty } = event;
      return withChild(state, child, { steps, tokens, ...(isEmpty && { branch: undefined }) });
    }
    case 'child.merged':
      return withChild(state, event.child, { merged: { seq: event.seq, isUndone: false } });
    case 'rewound': {
      const children = state.children.map(({ merged, ...child }) => ({
        ...child,
        merged: merged && { ...merged, isUndone: merged.seq > event.to },
      }));
      return { children };
    }
    case 'session.imported':
      return { children: [] };
    default:
      return undefined;
  }
}

function withChild({ children }: ChildState, session: string, change: Partial<Child>): Partial<ChildState> {
  return { children: children.map((one) => (one.session === session ? { ...one, ...change } : one)) };
}
