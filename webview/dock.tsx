import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { PanelState } from '../companion/protocol/panel';
import type { Question } from '../companion/protocol/shapes';
import { Markdown } from './markdown';
import { Icon, Output, Tool } from './parts';
import { catchUp } from './scroller';
import { post, run, setDraft, useRole, useStore } from './store';
import { exactly } from './text';
import { Button } from './toolkit';

/** The mark lasts a little longer than this. */
const TYPING_MS = 2500;

const TOPICS: Record<Question['topic'], string> = {
  question: 'The agent asks',
  command: 'Approval needed',
  plan: 'Approval needed',
  network: 'Network access',
  settings: 'Project settings',
};

/** Whatever needs the user, and the message box. It stays in sight however far the timeline is scrolled. */
export function Dock({ state }: { state: PanelState }): VNode {
  const { questions, prompts, takenOver, connected, unusableChecks, result } = state;
  const isOwner = useRole() === 'owner';
  return (
    <footer>
      <div class="column">
        <div class="calls" aria-live="polite">
          {!connected && (
            <Call icon="debug-disconnect" title="Sandporch is not running">
              <div class="actions">
                <Button primary onClick={run('connect')}>
                  Reconnect
                </Button>
              </div>
            </Call>
          )}
          {connected && questions.map((question) => <Asked key={question.id} question={question} />)}
          {connected &&
            prompts.map(({ terminal, prompt }) => (
              <Call key={terminal} icon="terminal" title="A command is waiting for input">
                {prompt.trim() && <Output text={prompt} />}
                <div class="actions">
                  <Button primary onClick={run('openTerminal', { terminal })}>
                    Go to Terminal
                  </Button>
                </div>
              </Call>
            ))}
          {connected && isOwner && !result && unusableChecks.length > 0 && (
            <Call icon="beaker" title="A check cannot run">
              {unusableChecks.map((text) => (
                <p>{text}</p>
              ))}
              <div class="actions">
                <Button primary onClick={run('editChecks')}>
                  Correct Check
                </Button>
              </div>
            </Call>
          )}
          {connected && takenOver && (
            <Call icon="person" title="The agent is held">
              <p>Work in the terminal. When you hand back, it is told what you ran and which files changed.</p>
              <div class="actions">
                <Button primary onClick={run('handBack')}>
                  Hand Back
                </Button>
              </div>
            </Call>
          )}
        </div>
        {state.room && <Typing you={state.room.you} />}
        <Composer state={state} />
      </div>
    </footer>
  );
}

function Typing({ you }: { you: string }): VNode {
  const names = useStore(({ live }) => live.presence?.typing)?.filter((name) => name !== you) ?? [];
  return (
    <div class="typing">{names.length > 0 && `${names.join(', ')} ${names.length > 1 ? 'are' : 'is'} typing…`}</div>
  );
}

function Call({ icon, title, children }: { icon: string; title: string; children: ComponentChildren }): VNode {
  return (
    <section class="card edge-warning" aria-label={title}>
      <h2>
        <Icon icon={icon} tone="warning" />
        {title}
      </h2>
      {children}
    </section>
  );
}

function Asked({ question: { id, topic, text, subject, choices } }: { question: Question }): VNode {
  const isOwner = useRole() === 'owner';
  return (
    <Call icon="bell-dot" title={TOPICS[topic]}>
      {topic === 'question' ? <Markdown text={text} /> : <p>{text}</p>}
      {subject && <pre class="output whole">{exactly(subject)}</pre>}
      <div class="actions">
        {choices && !isOwner && <span>Only the owner can answer.</span>}
        {isOwner &&
          choices?.map((choice, index) => (
            <Button primary={index === 0} onClick={() => post({ type: 'answer', id, answer: choice.id })}>
              {choice.label}
            </Button>
          ))}
      </div>
    </Call>
  );
}

function Composer({ state }: { state: PanelState }): VNode {
  const box = useRef<HTMLTextAreaElement>(null);
  const draft = useStore((store) => store.draft);
  const toldAt = useRef(0);
  const asked = useRole() === 'viewer' ? undefined : state.questions.find(({ choices }) => !choices);
  const type = (text: string): void => {
    setDraft(text);
    if (!state.room || Date.now() - toldAt.current < TYPING_MS) return;
    toldAt.current = Date.now();
    post({ type: 'typing' });
  };
  const send = (): void => {
    const text = draft.trim();
    if (!text) return;
    post(asked ? { type: 'answer', id: asked.id, answer: text } : { type: 'say', text });
    setDraft('');
    catchUp();
  };
  useEffect(() => {
    // Whoever comes to the panel by keyboard starts here, a Shift-Tab away from whatever needs them.
    const takeFocus = (): void => void (document.activeElement === document.body && box.current?.focus());
    if (document.hasFocus()) takeFocus();
    addEventListener('focus', takeFocus);
    return () => removeEventListener('focus', takeFocus);
  }, []);
  return (
    <div class="composer">
      <textarea
        ref={box}
        rows={1}
        aria-label={state.room ? 'Message to the room' : 'Message to the agent'}
        placeholder={asked ? 'Type your answer' : placeholderFor(state)}
        value={draft}
        onInput={(event) => type(event.currentTarget.value)}
        onKeyDown={(event) => {
          if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
          event.preventDefault();
          send();
        }}
      />
      <Tool icon="send" label="Send" title="Send (Enter)" onClick={send} />
    </div>
  );
}

function placeholderFor({ room, agentAtWork, task }: PanelState): string {
  if (room?.role === 'viewer') return 'Chat, or /ai QUESTION';
  if (room) return agentAtWork ? 'Steer the agent, or chat with @name' : 'Chat, /ai QUESTION or /ai !TASK';
  if (agentAtWork) return 'Steer the agent, or ask it';
  return task === undefined ? 'Give a task, or ask a question' : 'Ask a question, or follow up';
}
