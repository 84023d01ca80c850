import type { FromGrid } from '../../companion/protocol/attempts-panel';

declare function acquireVsCodeApi(): { postMessage(message: FromGrid): void };

const editor = acquireVsCodeApi();

export function post(message: FromGrid): void {
  editor.postMessage(message);
}
