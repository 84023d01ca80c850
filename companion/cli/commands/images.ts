import { createReadStream, mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { Command } from 'commander';
import { callerEnvironment, withProgress } from '../../client';
import { SandporchError } from '../../protocol/errors';
import { LIMITS } from '../../protocol/limits';
import type { Params } from '../../protocol/link/methods';
import type { Methods } from '../../protocol/methods';
import type { ImageInfo } from '../../protocol/methods/machine';
import type { CommandResult } from '../../protocol/shapes';
import { examples, positiveNumber, repeated } from '../arguments';
import { attach } from '../attach';
import type { Cli } from '../cli';
import { catchInterrupts } from '../interrupts';
import { confirm } from '../prompts';
import { StatusLine } from '../view/status-line';
import type { Style } from '../view/style';
import { oneLine, table } from '../view/text';

type ImageMethod = 'image.build' | 'image.buildWindows' | 'image.import' | 'image.snapshot';

interface BuildFlags {
  desktop?: boolean;
  browser?: string;
  package?: string[];
  iso?: string;
  virtioIso?: string;
  edition?: string;
  productKey?: string;
  node?: string;
  timeout?: number;
}

interface EditFlags {
  copy?: string[];
  run?: string;
  allow?: string[];
  allowPrivate?: boolean;
}

export function addImageCommands(program: Command, cli: Cli): void {
  const image = program
    .command('image')
    .description("build and keep virtual machines' images")
    .addHelpText('after', examples('image build default', 'image snapshot default', 'start --sandbox vm'));

  image
    .command('build <name>')
    .description('make a Debian image, or install Windows')
    .option('--desktop', 'with a screen, a window manager and a browser')
    .option('--browser <package>', 'instead of firefox-esr')
    .option('--package <name>', 'one more Debian package (repeatable)', repeated(String))
    .option('--iso <file>', 'install Windows from this ISO, and accept its licence terms', (path) => resolve(path))
    .option('--virtio-iso <file>', 'virtio-win.iso, which has the drivers for Windows', (path) => resolve(path))
    .option('--edition <name>', 'which one, if the ISO has several')
    .option('--product-key <key>', 'your own, instead of the generic one that activates nothing')
    .option('--node <file>', 'node.exe or its zip, instead of downloading it', (path) => resolve(path))
    .option('--timeout <minutes>', 'how long Windows may take to install', positiveNumber)
    .addHelpText(
      'after',
      examples(
        'image build default --package nodejs',
        'image build web --desktop',
        'image build win --iso Win11.iso --virtio-iso virtio-win.iso --edition pro',
      ),
    )
    .action((name: string, flags: BuildFlags) => build(cli, name, flags));

  image
    .command('import <name> <disk>')
    .description('copy a disk of your own; docs/virtual-machines.md says what it must run')
    .option('--kernel <file>', "start this kernel, and not the disk's boot loader", (path) => resolve(path))
    .option('--initrd <file>', 'with this initial file system', (path) => resolve(path))
    .option('--desktop', 'it starts a desktop')
    .addHelpText('after', examples('image import mine disk.qcow2'))
    .action(
      (
        name: string,
        disk: string,
        { kernel, initrd, desktop }: { kernel?: string; initrd?: string; desktop?: boolean },
      ) => make(cli, 'image.import', { name, disk: resolve(disk), kernel, initrd, desktop }),
    );

  image
    .command('snapshot <name>')
    .description('save a booted machine, for sessions to start from')
    .addHelpText('after', examples('image snapshot default'))
    .action((name: string) => make(cli, 'image.snapshot', { name }));

  image
    .command('edit <name>')
    .description('make a new version, from a shell in the machine or with a command')
    .option('--run <command>', 'run this, and save if it succeeds')
    .option(
      '--copy <file>',
      'put this file, such as an installer, where commands start (repeatable)',
      repeated((path) => resolve(path)),
    )
    .option('--allow <host[:port]>', "a host to reach beside Debian's (repeatable)", repeated(String))
    .option('--allow-private', 'let allowed hosts be loopback or private addresses')
    .addHelpText(
      'after',
      examples('image edit default', 'image edit default --run "apt-get update && apt-get install -y jq"'),
    )
    .action((name: string, flags: EditFlags) => edit(cli, name, flags));

  image
    .command('list')
    .description('list the images, their snapshots and the changes that agents ask for')
    .addHelpText('after', examples('image list'))
    .action(async () => {
      const images = await cli.request('image.list', { env: callerEnvironment() });
      cli.out.result(images, (style) => renderImages(images, style));
    });

  image
    .command('remove <name>')
    .description('delete an image and its snapshot')
    .addHelpText('after', examples('image remove default'))
    .action(async (name: string) => {
      await cli.request('image.remove', { name });
      cli.out.result({ name }, (style) => `Removed ${style.strong(name)}.`);
    });
}

function build(cli: Cli, name: string, flags: BuildFlags): Promise<void> {
  const { desktop, browser, package: packages, iso, virtioIso, edition, productKey, node, timeout } = flags;
  if (iso === undefined) {
    if ([virtioIso, edition, productKey, node, timeout].some((value) => value !== undefined))
      throw new SandporchError('usage', 'Those flags are for Windows. Give its ISO with --iso.');
    return make(cli, 'image.build', { name, desktop, browser, packages });
  }
  if (browser !== undefined || packages) {
    const way = `Install programs afterwards, with \`sandporch image edit ${name}\`.`;
    throw new SandporchError('usage', `--package and --browser are for Debian. ${way}`);
  }
  if (virtioIso === undefined) {
    const way = 'Download virtio-win.iso from the virtio-win project, and give it as --virtio-iso.';
    throw new SandporchError('usage', `Windows needs drivers for the machine's disk. ${way}`);
  }
  return make(cli, 'image.buildWindows', { name, iso, virtioIso, edition, productKey, node, timeoutMinutes: timeout });
}

async function make<M extends ImageMethod>(
  cli: Cli,
  method: M,
  params: Omit<Params<Methods, M>, 'env'>,
): Promise<void> {
  const client = await cli.client();
  const line = new StatusLine(() => cli.out.stderr);
  const show = (text: string): void => (cli.out.interactive ? line.begin(oneLine(text)) : line.print(oneLine(text)));
  const info = await withProgress(client, show, (channel) =>
    client.request<ImageMethod>(
      method,
      { ...params, env: callerEnvironment(), channel } as Params<Methods, M>,
      catchInterrupts(),
    ),
  ).finally(() => line.close());
  printImage(cli, info);
}

/** An edit is a session on an empty folder, whose disk is kept. */
async function edit(cli: Cli, image: string, { run, copy = [], allow = [], allowPrivate }: EditFlags): Promise<void> {
  if (run === undefined && !cli.out.interactive)
    throw new SandporchError('usage', 'With no terminal, give a command with --run.');
  const absent = copy.find((file) => !statSync(file, { throwIfNoEntry: false })?.isFile());
  if (absent !== undefined) throw new SandporchError('not-found', `There is no file ${absent}.`);
  const [client, env, interrupted] = [await cli.client(), callerEnvironment(), catchInterrupts()];
  const dir = mkdtempSync(join(tmpdir(), 'image-edit-'));
  let session: string | undefined;
  try {
    const options = { sandbox: 'vm' as const, image, allow: ['apt', ...allow], allowPrivate };
    ({ session } = await client.request('session.start', { dir, env, options }));
    cli.out.note(`Starting ${image}.`);
    await client.request('session.wait', { session, until: 'ready' }, interrupted);
    for (const file of copy) {
      const channel = client.openChannel();
      const put = client.request('file.put', { session, path: basename(file), channel: channel.id }, interrupted);
      await Promise.all([put, pipeline(createReadStream(file), channel.resume())]);
    }
    if (run === undefined) {
      await attach(cli, session, {});
      if (!(await confirm(cli.out, `Save this as the next version of ${image}?`))) return;
    } else {
      const args = { command: run, timeout_s: LIMITS.commandMaxSeconds };
      const { result, text } = await client.request('verb.call', { session, verb: 'run', args }, interrupted);
      if ((result as CommandResult).exitCode !== 0)
        throw new SandporchError('failed', `The image is as it was.\n${text}`);
    }
    printImage(cli, await client.request('image.save', { session, env }));
  } finally {
    if (session) await client.request('session.remove', { session, force: true });
    rmSync(dir, { recursive: true, force: true });
  }
}

function printImage(cli: Cli, info: ImageInfo): void {
  cli.out.result(info, (style) => renderImages([info], style));
  if (info.snapshot !== 'usable' && !cli.out.json)
    cli.out.note(`For warm starts: sandporch image snapshot ${info.name}`);
}

function renderImages(images: ImageInfo[], style: Style): string {
  if (images.length === 0) return 'There is no image. Make one with "sandporch image build default".';
  const rows = images.map(({ name, windows, version, desktop, bytes, snapshot, staleBecause }) => [
    ...[
      style.strong(name),
      oneLine(windows ?? 'Linux'),
      `${version}`,
      desktop ? 'yes' : 'no',
      `${Math.round(bytes / 2 ** 20)} MB`,
    ],
    staleBecause ? `${snapshot}: ${staleBecause}` : snapshot,
  ]);
  const requests = images.flatMap(({ name, requests }) =>
    requests.map(({ session, reason }) => style.warning(`${session} asks of ${name}: ${oneLine(reason)}`)),
  );
  return [
    table([['NAME', 'SYSTEM', 'VERSION', 'DESKTOP', 'SIZE', 'SNAPSHOT'].map((title) => style.dim(title)), ...rows]),
    ...requests,
  ].join('\n');
}
