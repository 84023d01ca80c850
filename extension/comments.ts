import * as vscode from 'vscode';
import type { SessionEvent } from '../companion/protocol/events';
import type { Companion } from './companion';
import type { Feeds } from './feeds';
import type { Keys } from './keys';
import { lineMapping } from './moved-lines';
import { showFailure } from './notify';
import { DisposableOwner } from './disposable-owner';
import { fileOf, SCHEME } from './session-files';
import { fenced } from './text';

const MOST_QUOTED_LINES = 40;

/** The lines that a thread is about, counted from 0, in the text that the file then had. */
interface Anchor {
  text: string;
  first: number;
  last: number;
}

/** Comments on a session's files. They go to its agent, whose answer comes back into the thread. */
export class Comments extends DisposableOwner {
  /** The editor replaces a reloaded file's text in one edit, and so loses track of a thread's lines. */
  private readonly anchors = new Map<vscode.CommentThread, Anchor>();
  private readonly controller = this.own(vscode.comments.createCommentController(SCHEME, 'Sandporch'));
  private readonly findings = new WeakMap<vscode.CommentThread, string>();

  constructor(
    private readonly companion: Companion,
    private readonly keys: Keys,
    private readonly feeds: Feeds,
  ) {
    super();
    const { controller } = this;
    controller.options = { prompt: 'Reply to the agent…', placeHolder: 'Ask a question, or ask for a change' };
    controller.commentingRangeProvider = {
      provideCommentingRanges: ({ uri, lineCount }) => (fileOf(uri) ? [new vscode.Range(0, 0, lineCount - 1, 0)] : []),
    };
    this.own(vscode.workspace.onDidOpenTextDocument((document) => this.moveThreads(document)));
    this.own(vscode.workspace.onDidChangeTextDocument(({ document }) => this.moveThreads(document)));
  }

  /** A reviewing model's comment. A reply takes it to the agent. */
  addFinding(document: vscode.TextDocument, line: number, model: string, text: string): vscode.CommentThread {
    const at = Math.min(line, document.lineCount) - 1;
    const thread = this.controller.createCommentThread(document.uri, new vscode.Range(at, 0, at, 0), []);
    thread.label = 'Review';
    thread.collapsibleState = vscode.CommentThreadCollapsibleState.Expanded;
    addComment(thread, model, text, 'an opinion, not proof');
    this.anchors.set(thread, { text: document.getText(), first: at, last: at });
    this.findings.set(thread, text);
    return thread;
  }

  removeUnanswered(thread: vscode.CommentThread): void {
    if (thread.comments.length > 1) return;
    this.anchors.delete(thread);
    thread.dispose();
  }

  async send({ thread, text }: vscode.CommentReply): Promise<void> {
    const file = fileOf(thread.uri);
    if (!file || !text.trim()) return;
    const document = await vscode.workspace.openTextDocument(thread.uri);
    const { start, end } = thread.range ?? new vscode.Range(0, 0, 0, 0);
    const anchor = this.anchors.get(thread) ?? { text: document.getText(), first: start.line, last: end.line };
    this.anchors.set(thread, anchor);
    const { first } = anchor;
    const last = Math.min(anchor.last, first + MOST_QUOTED_LINES);
    const quoted = fenced(document.getText(new vscode.Range(first, 0, last, Number.MAX_SAFE_INTEGER)));
    const where = `${file.path}:${first + 1}${file.side === 'start' ? ', as it was before your work' : ''}`;
    const finding = this.findings.get(thread);
    const context =
      finding === undefined ? '' : `\nIt replies to this finding of a reviewing model:\n${fenced(finding)}`;
    const message = `${text}\n\nThis is a review comment on ${where}:\n${quoted}${context}`;

    const comment = addComment(thread, 'You', text, 'waiting for the agent');
    thread.label = 'Comments to the agent';
    // The reply box is cleared when the command ends, which must not wait for a model.
    void this.converse(file.session, message).then(
      (answer) => {
        comment.label = undefined;
        addComment(thread, 'Agent', answer);
      },
      (error: unknown) => {
        comment.label = 'not answered';
        thread.comments = [...thread.comments];
        showFailure(error);
      },
    );
  }

  /** Resolves with the answer to a question, or with what the agent says of the work once it stops. */
  private async converse(session: string, text: string): Promise<string> {
    const env = await this.keys.environment();
    const { seq } = await this.companion.request('session.say', { session, text, intent: 'auto', env });
    const lease = this.feeds.lease(session);
    const { feed } = lease;
    try {
      for (let read = seq; ; await feed.nextUpdate()) {
        for (const event of feed.events.slice(read)) {
          const answer = answerIn(event, seq);
          if (answer !== undefined) return answer;
          read = event.seq;
        }
      }
    } finally {
      lease.dispose();
    }
  }

  private moveThreads(document: vscode.TextDocument): void {
    for (const [thread, { text, first, last }] of this.anchors) {
      if (thread.uri.toString() !== document.uri.toString()) continue;
      const moved = lineMapping(text, document.getText());
      this.anchors.set(thread, { text: document.getText(), first: moved(first), last: moved(last) });
      thread.range = new vscode.Range(moved(first), 0, moved(last), 0);
      // That one edit also scrolls the editor past it. `visibleRanges` is still from before.
      for (const editor of vscode.window.visibleTextEditors) {
        const wasInView = editor.visibleRanges.some(({ start, end }) => start.line <= last + 1 && last <= end.line);
        if (editor.document === document && wasInView)
          editor.revealRange(thread.range, vscode.TextEditorRevealType.InCenter);
      }
    }
  }
}

/** The body is a plain string, so the editor shows no link or image of the agent's. */
function addComment(thread: vscode.CommentThread, name: string, body: string, label?: string): vscode.Comment {
  const comment = { body, label, mode: vscode.CommentMode.Preview, author: { name } };
  thread.comments = [...thread.comments, comment];
  return comment;
}

function answerIn(event: SessionEvent, message: number): string | undefined {
  if ((event.kind === 'agent.answer' || event.kind === 'chat') && event.replyTo === message) return event.text;
  if (event.kind === 'verification.finished' && event.accepted) return event.summary;
  if (event.kind === 'agent.stopped') return event.text ?? 'The agent stopped.';
  return event.kind === 'session.ended' ? 'The session was closed before the agent answered.' : undefined;
}
