import { existsSync } from 'node:fs';
import { join, posix, sep } from 'node:path';
import * as vscode from 'vscode';
import type { Options } from '../../companion/protocol/options';
import type { FromPanel, PanelCommand, PanelVerification, Target, ToPanel } from '../../companion/protocol/panel';
import { reportAsMarkdown } from '../../companion/protocol/report-text';
import { reportInEditorWords } from '../editor-words';
import { confirm, notify, showFailure } from '../notify';
import { openAt, openSides } from '../open-file';
import { withCancellableProgress } from '../progress';
import { committedUri, resolve } from '../repository';
import { saveReport } from '../save-report';
import type { Services } from '../services';
import { excerpt, someOf } from '../text';
import { loadPanelPage } from './page';

/** What to prove. With no `revision`, it is the working tree. */
export interface Subject {
  name: string;
  revision?: string;
  base?: string;
}

interface Request {
  root: string;
  dir: string;
  subject: Subject;
  options: Options;
}

/** `commit` is what the revision named then. */
type Result = PanelVerification & { commit?: string };

/** The editor tab with the report on the user's own branch or uncommitted work. */
export class VerificationPanel {
  private readonly view: vscode.WebviewPanel;
  private proving?: Promise<void>;
  private isClosed = false;

  /** The tab opens once there is a report. */
  static async prove(services: Services, request: Request): Promise<VerificationPanel | undefined> {
    const result = await verify(services, request);
    return result && new VerificationPanel(services, request, result);
  }

  private constructor(
    private readonly services: Services,
    private request: Request,
    private result: Result,
  ) {
    const options = { retainContextWhenHidden: true, enableFindWidget: true };
    const title = `Proof: ${request.subject.name}`;
    this.view = vscode.window.createWebviewPanel('sandporch.verification', title, vscode.ViewColumn.Active, options);
    this.view.onDidDispose(() => (this.isClosed = true));
    this.view.webview.onDidReceiveMessage((message: FromPanel) => {
      if (message.type === 'ready') this.draw();
      if (message.type === 'command') this.run(message.name, message.target).catch(showFailure);
    });
    loadPanelPage(this.view, services.context.extensionUri);
  }

  private async run(name: PanelCommand, { path, line }: Target = {}): Promise<void> {
    const { request, result } = this;
    if (name === 'saveReport') return saveReport('verification', reportAsMarkdown(result.report));
    if (name === 'proveAgain' || name === 'allowFailing') {
      const options = name === 'allowFailing' ? { ...request.options, allowFailing: true } : request.options;
      return (this.proving ??= this.repeat({ ...request, options }).finally(() => (this.proving = undefined)));
    }
    if (path === undefined) return;
    const [before, after] = await Promise.all([
      name === 'openFile' ? undefined : this.oldFile(path),
      name === 'openOldFile' ? undefined : this.newFile(path),
    ]);
    if (!before && !after) return notify('info', `${excerpt(path, 200)} is not a file of the project.`);
    const title = `${posix.basename(path)} (${after ? request.subject.name : 'old'})`;
    await (name === 'openFile' && after?.scheme === 'file'
      ? openAt(after, line)
      : openSides({ before, after }, title, line));
  }

  private async oldFile(path: string): Promise<vscode.Uri | undefined> {
    const commit = this.result.report.proof?.base;
    return commit === undefined ? undefined : committedUri({ root: this.request.root, commit, path });
  }

  private async newFile(path: string): Promise<vscode.Uri | undefined> {
    const { root } = this.request;
    const { commit } = this.result;
    if (commit !== undefined) return committedUri({ root, commit, path });
    // A test's path comes from the sandbox.
    const file = join(root, path);
    return file.startsWith(root + sep) && existsSync(file) ? vscode.Uri.file(file) : undefined;
  }

  private async repeat(request: Request): Promise<void> {
    const result = await verify(this.services, request);
    if (!result) return;
    this.request = request;
    this.result = result;
    this.draw();
  }

  private draw(): void {
    const message: ToPanel = { type: 'verification', verification: this.result };
    if (!this.isClosed) void this.view.webview.postMessage(message);
  }
}

/** Undefined if the user backed out. */
async function verify(
  { companion, keys }: Services,
  { root, dir, subject, options }: Request,
): Promise<Result | undefined> {
  const { name, revision, base } = subject;
  if (revision === undefined && !(await saveEditsIn(root))) return undefined;
  const [time, env] = [new Date().toISOString(), await keys.environment()];
  const commit = revision && (await resolve(root, revision));
  const report = await withCancellableProgress(
    await companion.ensure(),
    `Verifying ${name}`,
    (client, channel, signal) => client.request('proof.verify', { dir, revision, base, options, env, channel }, signal),
  );
  return { subject: name, time, report: reportInEditorWords(report), commit };
}

/** False if the user backed out. */
async function saveEditsIn(root: string): Promise<boolean> {
  const dirty = vscode.workspace.textDocuments.filter(
    ({ isDirty, uri }) => isDirty && uri.fsPath.startsWith(root + sep),
  );
  if (dirty.length === 0) return true;
  const names = someOf(dirty.map(({ uri }) => vscode.workspace.asRelativePath(uri)));
  if (!(await confirm('Save your edits first, so that they are verified too?', names, 'Save and Verify'))) return false;
  return (await Promise.all(dirty.map((document) => document.save()))).every(Boolean);
}
