import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { PanelState } from '../companion/protocol/panel';
import type { Question } from '../companion/protocol/shapes';
import { AttachZone } from './attach-zone';
import { FileMentions, mentionOf } from './file-mentions';
import { Markdown } from './markdown';
import { MessageBox } from './message-box';
import { Icon } from './icon';
import { Output } from './parts';
import { PressGuard } from './press-guard';
import { catchUp } from './scroller';
import { changeAttachments, post, run, setAnswer, setDraft, useRole, useStore } from './store';
import { exactly } from './text';
import { Button } from './toolkit';

/** How often the room is told that the user is typing. It shows that for a little longer. */
const TYPING_MS = 2500;

const TOPICS: Record<Question['topic'], string> = {
  question: 'The agent asks',
  command: 'Approval needed',
  plan: 'Approval needed',
  network: 'Network access',
  settings: 'Project settings',
  comment: 'A comment on the pull request',
};

/** Whatever needs the user, and the message box. It stays in sight however far the timeline is scrolled. */
export function Dock({ state }: { state: PanelState }): VNode {
  const { questions, prompts, takenOver, connected, unusableChecks, result, pause } = state;
  const isOwner = useRole() === 'owner';
  return (
    <footer>
      <div class="column">
        {/* Any card that comes or goes moves the others under the pointer. */}
        <PressGuard
          showing={[questions.map(({ id }) => id), prompts.length, takenOver, connected, unusableChecks, pause]}
        >
          <div class="calls" aria-live="polite">
            {!connected && (
              <Card icon="debug-disconnect" title="Sandporch is not running">
                <div class="actions">
                  <Button primary onClick={run('connect')}>
                    Reconnect
                  </Button>
                </div>
              </Card>
            )}
            {connected && questions.map((question) => <QuestionCard key={question.id} question={question} />)}
            {connected &&
              prompts.map(({ terminal, prompt }) => (
                <Card key={terminal} icon="terminal" title="A command is waiting for input">
                  {prompt.trim() && <Output text={prompt} />}
                  <div class="actions">
                    <Button primary onClick={run('openTerminal', { terminal })}>
                      Go to Terminal
                    </Button>
                  </div>
                </Card>
              ))}
            {connected && isOwner && !result && unusableChecks.length > 0 && (
              <Card icon="beaker" title="A check cannot run">
                {unusableChecks.map((text) => (
                  <p>{text}</p>
                ))}
                <div class="actions">
                  <Button primary onClick={run('editChecks')}>
                    Correct Check
                  </Button>
                </div>
              </Card>
            )}
            {connected && pause && (
              <Card icon="watch" title="The model has not answered">
                <p>{pause}</p>
                <div class="actions">
                  {isOwner && <Button onClick={run('changeModel', { role: 'task' })}>Change Model</Button>}
                </div>
              </Card>
            )}
            {connected && takenOver && (
              <Card icon="person" title="The agent waits for you to hand back">
                {state.agentCommand === undefined ? (
                  <p>Work in the terminal. When you hand back, it is told what you ran and which files changed.</p>
                ) : (
                  <>
                    <p>
                      Its command is still running, and gets what you type. Wait, or end it with Ctrl+C in the terminal.
                    </p>
                    <Output text={state.agentCommand} />
                  </>
                )}
                <div class="actions">
                  <Button primary onClick={run('handBack')}>
                    Hand Back
                  </Button>
                </div>
              </Card>
            )}
          </div>
        </PressGuard>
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

function Card({ icon, title, children }: { icon: string; title: string; children: ComponentChildren }): VNode {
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

function QuestionCard({ question: { id, topic, text, subject, choices } }: { question: Question }): VNode {
  const role = useRole();
  const isOwner = role === 'owner';
  const typed = useStore(({ answers }) => answers[id] ?? '');
  return (
    <Card icon="bell-dot" title={TOPICS[topic]}>
      {topic === 'question' ? <Markdown text={text} /> : <p>{text}</p>}
      {subject && <pre class="output whole">{exactly(subject)}</pre>}
      {!choices && role !== 'viewer' && (
        <MessageBox
          label="Your answer"
          placeholder="Type your answer"
          sendLabel="Answer"
          text={typed}
          onInput={(input) => setAnswer(id, input)}
          onSend={(answer) => post({ type: 'answer', id, answer })}
        />
      )}
      <div class="actions">
        {choices && !isOwner && <span>Only the owner can answer.</span>}
        {isOwner &&
          choices?.map((choice, index) => (
            <Button primary={index === 0} onClick={() => post({ type: 'answer', id, answer: choice.id })}>
              {choice.label}
            </Button>
          ))}
      </div>
    </Card>
  );
}

function Composer({ state }: { state: PanelState }): VNode {
  const box = useRef<HTMLTextAreaElement>(null);
  const draft = useStore((store) => store.draft);
  const attachments = useStore((store) => store.attachments);
  const mention = (paths: string[]): void =>
    setDraft(draft.replace(/\S$/, '$& ') + paths.map((path) => mentionOf(path.replace(`${state.dir}/`, ''))).join(''));
  const toldAt = useRef(0);
  const type = (text: string): void => {
    setDraft(text);
    if (!state.room || Date.now() - toldAt.current < TYPING_MS) return;
    toldAt.current = Date.now();
    post({ type: 'typing' });
  };
  const send = (text: string): void => {
    post({ type: 'say', text, attachments });
    changeAttachments(() => []);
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
    <AttachZone onPaths={mention}>
      <FileMentions isOn={!state.room}>
        <MessageBox
          inputRef={box}
          label={state.room ? 'Message to the room' : 'Message to the agent'}
          placeholder={placeholderFor(state)}
          sendLabel="Send"
          text={draft}
          onInput={type}
          onSend={send}
        />
      </FileMentions>
    </AttachZone>
  );
}

function placeholderFor({ room, agentAtWork, task, questions }: PanelState): string {
  if (room?.role === 'viewer') return 'Chat, or /ai QUESTION';
  if (room && questions.length > 0) return 'Chat. The question above waits for its own answer.';
  if (room) return agentAtWork ? 'Steer the agent, or chat with @name' : 'Chat, /ai QUESTION or /ai !TASK';
  if (questions.length > 0) return 'Leave a note for the agent. It still waits for your answer above.';
  if (agentAtWork) return 'Steer the agent, or ask it';
  return task === undefined ? 'Give a task, or ask a question' : 'Ask a question, or follow up';
}
