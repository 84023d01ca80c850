import * as vscode from 'vscode';
import { callerEnvironment } from '../../companion/client';
import type { ImageInfo } from '../../companion/protocol/methods/machine';
import { OWN_NODE_ENV } from '../../companion/protocol/own-node';
import { confirm, notify } from '../notify';
import { showDesktop } from '../panel/desktop-panel';
import { type LongRequest, withCancellableProgress } from '../progress';
import type { Services } from '../services';
import { type Command, type Commands, onSession } from './command';

export const machineCommands: Commands = {
  openDesktop: onSession(
    { fits: ({ desktop }) => desktop === true, none: 'No open session has a desktop.' },
    ({ context, companion }, status) => showDesktop(context.extensionUri, companion, status),
  ),

  async buildImage(services) {
    const kinds = [
      { label: 'Plain', description: 'Debian with git and curl', desktop: false },
      { label: 'With a desktop', description: 'Also a screen and a browser', desktop: true },
      { label: 'Windows', description: 'From your own ISO, whose licence terms you accept', isWindows: true },
    ];
    const kind = await vscode.window.showQuickPick(kinds, { title: 'Build an image' });
    if (kind?.isWindows) return buildWindows(services);
    const name = kind && (await vscode.window.showInputBox({ title: 'Name the image', value: 'default' }));
    if (!name) return;
    const env = callerEnvironment();
    await showing(services, `Building ${name}`, (client, channel, signal) =>
      client.request('image.build', { name, desktop: kind.desktop, env, channel }, signal),
    );
    await snapshot(services, name);
    notify('info', `The image ${name} is ready. Choose the vm sandbox when you start a session.`);
  },

  snapshotImage: onImage(snapshot),

  editImage: onImage(({ context }, name) => {
    const shellArgs = [context.asAbsolutePath('dist/cli.cjs'), 'image', 'edit', name];
    vscode.window
      .createTerminal({
        name: `Edit ${name}`,
        shellPath: process.execPath,
        shellArgs,
        env: OWN_NODE_ENV,
      })
      .show();
  }),

  removeImage: onImage(async ({ companion, images }, name) => {
    if (
      !(await confirm(
        `Remove the image ${name}?`,
        'Its snapshot goes too, and its sessions cannot be resumed.',
        'Remove',
      ))
    )
      return;
    await companion.request('image.remove', { name });
    images.refresh();
  }),

  refreshImages: async ({ companion, images }) => (await companion.ensure(), images.refresh()),
};

async function buildWindows(services: Services): Promise<void> {
  const pickIso = async (title: string): Promise<string | undefined> =>
    (await vscode.window.showOpenDialog({ title, filters: { 'Disc images': ['iso', 'ISO'] } }))?.[0]?.fsPath;
  const iso = await pickIso('Choose the Windows ISO');
  const virtioIso = iso && (await pickIso('Choose virtio-win.iso, which has its drivers'));
  if (!iso || !virtioIso) return;
  const env = callerEnvironment();
  const editions = services.companion
    .request('image.editions', { iso, env })
    .then((found) => found.map(({ index, title }) => ({ label: title, index })));
  const edition = await vscode.window.showQuickPick(editions, { title: 'Edition' });
  const name = edition && (await vscode.window.showInputBox({ title: 'Name the image', value: 'windows' }));
  if (!name) return;
  await showing(services, `Building ${name}`, (client, channel, signal) =>
    client.request('image.buildWindows', { name, iso, virtioIso, edition: `${edition.index}`, env, channel }, signal),
  );
  notify('info', `The image ${name} is ready. Choose the vm sandbox when you start a session.`);
}

function onImage(run: (services: Services, name: string) => unknown): Command {
  return (services, { name }: ImageInfo) => run(services, name);
}

function snapshot(services: Services, name: string): Promise<void> {
  return showing(services, `Taking a snapshot of ${name}`, (client, channel, signal) =>
    client.request('image.snapshot', { name, env: callerEnvironment(), channel }, signal),
  );
}

async function showing({ companion, images }: Services, title: string, request: LongRequest<unknown>): Promise<void> {
  await withCancellableProgress(await companion.ensure(), title, request).finally(() => images.refresh());
}
