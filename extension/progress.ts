import * as vscode from 'vscode';
import { type Client, withProgress } from '../companion/client';
import { withoutLinks } from './text';

/** A request that sends lines of progress on the channel. */
export type LongRequest<T> = (client: Client, channel: number, signal: AbortSignal) => Promise<T>;

/** Shows work in a notification, whose Cancel button aborts the signal. */
export async function cancellable<T>(
  title: string,
  work: (signal: AbortSignal, onLine: (line: string) => void) => Promise<T>,
): Promise<T> {
  const options = { location: vscode.ProgressLocation.Notification, title: withoutLinks(title), cancellable: true };
  return vscode.window.withProgress(options, (progress, token) => {
    const cancel = new AbortController();
    token.onCancellationRequested(() => cancel.abort());
    return work(cancel.signal, (line) => progress.report({ message: withoutLinks(line) }));
  });
}

export function withCancellableProgress<T>(client: Client, title: string, request: LongRequest<T>): Promise<T> {
  return cancellable(title, (signal, onLine) =>
    withProgress(client, onLine, (channel) => request(client, channel, signal)),
  );
}
