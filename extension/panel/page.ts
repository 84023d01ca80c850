import { randomBytes } from 'node:crypto';
import * as vscode from 'vscode';

type Bundle = 'webview' | 'desktop' | 'attempts';

export function loadPanelPage(view: vscode.WebviewPanel, extensionUri: vscode.Uri, bundle: Bundle = 'webview'): void {
  const dist = vscode.Uri.joinPath(extensionUri, 'dist');
  view.iconPath = vscode.Uri.joinPath(extensionUri, 'media', 'tab.svg');
  view.webview.options = { enableScripts: true, enableForms: false, localResourceRoots: [dist] };
  view.webview.html = pageFor(view.webview, dist, bundle);
}

/** The page may load its own script, style and icon font, and show images that it is handed. It can fetch nothing. */
export function pageFor(webview: vscode.Webview, dist: vscode.Uri, bundle: Bundle): string {
  const nonce = randomBytes(16).toString('base64');
  const asset = (name: string): string => webview.asWebviewUri(vscode.Uri.joinPath(dist, name)).toString();
  const policy = [
    "default-src 'none'",
    `script-src 'nonce-${nonce}'`,
    `style-src ${webview.cspSource}`,
    `font-src ${webview.cspSource}`,
    'img-src data: blob:',
    "base-uri 'none'",
    "form-action 'none'",
  ];
  return `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${policy.join('; ')}">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <title>Sandporch session</title>
    <link rel="stylesheet" href="${asset(`${bundle}.css`)}">
  </head>
  <body>
    <div id="app"></div>
    <script type="module" nonce="${nonce}" src="${asset(`${bundle}.js`)}"></script>
  </body>
</html>`;
}
