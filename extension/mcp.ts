import * as vscode from 'vscode';
import { OWN_NODE_ENV } from '../companion/protocol/own-node';

/** Offers `sandporch mcp` to the editor's own agent: one server for each folder of a trusted workspace. */
export function offerMcpServers(context: vscode.ExtensionContext): vscode.Disposable {
  const changed = new vscode.EventEmitter<void>();
  const { version } = context.extension.packageJSON as { version: string };
  const { SANDPORCH_HOME } = process.env;
  const env = { ...OWN_NODE_ENV, ...(SANDPORCH_HOME && { SANDPORCH_HOME }) };
  const servers = (): vscode.McpStdioServerDefinition[] => {
    const folders = vscode.workspace.isTrusted ? (vscode.workspace.workspaceFolders ?? []) : [];
    return folders
      .filter(({ uri }) => uri.scheme === 'file')
      .map(({ name, uri }) => {
        const args = [context.asAbsolutePath('dist/cli.cjs'), 'mcp', '--dir', uri.fsPath];
        const label = folders.length > 1 ? `Sandporch (${name})` : 'Sandporch';
        return new vscode.McpStdioServerDefinition(label, process.execPath, args, env, version);
      });
  };
  return vscode.Disposable.from(
    changed,
    vscode.workspace.onDidChangeWorkspaceFolders(() => changed.fire()),
    vscode.workspace.onDidGrantWorkspaceTrust(() => changed.fire()),
    vscode.lm.registerMcpServerDefinitionProvider('sandporch', {
      onDidChangeMcpServerDefinitions: changed.event,
      provideMcpServerDefinitions: servers,
    }),
  );
}
