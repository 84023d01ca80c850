import * as vscode from 'vscode';
import { dispatchTo, type Handlers } from '../companion/protocol/link/methods';
import type { ClientMethods } from '../companion/protocol/methods/client';
import { Grids } from './attempts/grids';
import { Groups } from './attempts/groups';
import { callForAttention } from './attention';
import { registerCommands } from './commands';
import { Comments } from './comments';
import { Companion } from './companion';
import { chatWithEditorModel, listEditorModels } from './editor-models';
import { Feeds } from './feeds';
import { Keys } from './keys';
import { offerMcpServers } from './mcp';
import { Memory } from './memory';
import { Panels } from './panel/panels';
import { serveCommittedFiles } from './repository';
import { ReviewFindings } from './review-findings';
import { Reviews } from './reviews';
import { showRoomNotices } from './room-notices';
import type { Services } from './services';
import { SessionFiles } from './session-files';
import { Sessions } from './sessions';
import { QuickFixes } from './start/quick-fixes';
import { Terminals } from './terminals';
import { ProofMarks } from './proof-marks';
import { ChangesView } from './views/changes';
import { ImagesView } from './views/images';
import { SessionsView } from './views/sessions';
import { StatusBar } from './views/status-bar';
import { TasksView } from './views/tasks';

export function activate(context: vscode.ExtensionContext): void {
  const own = <T extends vscode.Disposable>(resource: T): T => {
    context.subscriptions.push(resource);
    return resource;
  };
  const handlers: Handlers<ClientMethods> = {
    'sessions.changed': ({ changed, removed }) => {
      sessions.update(changed, removed);
      return {};
    },
    'editorModel.list': listEditorModels,
    'editorModel.chat': chatWithEditorModel,
  };

  const log = own(vscode.window.createOutputChannel('Sandporch', { log: true }));
  const companion = own(new Companion(context.extensionPath, log, dispatchTo<ClientMethods>(handlers)));
  const keys = new Keys(context.secrets, companion);
  const memory = new Memory(context.globalState);
  const sessions = own(new Sessions(companion, log));
  const groups = own(new Groups(companion, keys, sessions, log));
  const grids = own(new Grids(context.extensionUri, groups));
  const feeds = own(new Feeds(companion));
  const panels = own(new Panels({ extensionUri: context.extensionUri, companion, keys, sessions, feeds }));
  const terminals = own(new Terminals(companion, sessions, context.workspaceState));
  const comments = own(new Comments(companion, keys, feeds));
  const reviews = own(new Reviews(companion, feeds, context.workspaceState));
  const images = own(new ImagesView(companion, sessions));
  const services: Services = {
    context,
    log,
    companion,
    keys,
    memory,
    sessions,
    groups,
    grids,
    feeds,
    panels,
    terminals,
    comments,
    reviews,
    images,
  };

  own(new SessionFiles(companion, feeds));
  own(serveCommittedFiles());
  own(new ProofMarks(feeds));
  own(new ReviewFindings(feeds, comments));
  own(new SessionsView(companion, sessions, groups, memory));
  own(new TasksView(sessions));
  own(new ChangesView(companion, sessions, feeds));
  own(new StatusBar(sessions));
  own(callForAttention(services));
  own(showRoomNotices(services));
  own(new QuickFixes());
  own(offerMcpServers(context));
  own(registerCommands(services));

  setImmediate(() => companion.joinWhenRunning());
}
