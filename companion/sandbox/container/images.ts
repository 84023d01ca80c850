import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { messageOf, SandporchError } from '../../protocol/errors';
import { SLOW_START_MS } from '../guest-link';
import { errorSummary } from '../helper-process';
import { type Outcome, runProgram } from '../run-program';
import type { NodeSource } from '../runtime';
import type { SandboxHost, SandboxSpec } from '../types';
import { confinement, mountOption, userInside } from './arguments';
import type { Engine } from './engine';

const IMAGE_NAME = /^[a-z0-9][\w.:/@+-]{0,400}$/i;
const PROGRESS_MS = 500;

type Watch = Pick<SandboxSpec, 'onProgress' | 'signal'>;

/** Pulls and builds images. It caches which are present, so later starts make no call to the engine. */
export class Images {
  private readonly present = new Set<string>();
  /** By a session's `build` option, so that its checks run in the very image that its work did. */
  private readonly built = new WeakMap<object, string>();
  private readonly defaultRecipe: string;

  constructor({ distDir }: SandboxHost) {
    this.defaultRecipe = join(distDir, '../media/container/Containerfile');
  }

  /** Gives the name of an image that the engine has. */
  async forSpec(engine: Engine, spec: SandboxSpec): Promise<string> {
    const { image, build } = spec.options;
    if (image) return this.pulled(engine, image, spec);
    if (!build) {
      const tag = tagOf('default', await readRecipe(this.defaultRecipe));
      if (await this.has(engine, tag, spec)) return tag;
      spec.onProgress('Building the default image. This takes a few minutes, once.');
      return this.build(engine, tag, this.defaultRecipe, dirname(this.defaultRecipe), spec);
    }
    const known = this.built.get(build);
    if (known) return known;
    const file = resolve(spec.root, build.file);
    const context = resolve(spec.root, build.context ?? dirname(file));
    // Only the engine knows whether the context has changed. If it has not, its cache makes this quick.
    spec.onProgress("Building the project's image");
    const tag = await this.build(engine, tagOf('project', context + (await readRecipe(file))), file, context, spec);
    this.built.set(build, tag);
    return tag;
  }

  /** After a failed start, since the image may have been removed. */
  forget(): void {
    this.present.clear();
  }

  /** The Node of the default image's base, for a host whose own would not run in a container. */
  async defaultNode(engine: Engine, watch: Watch): Promise<NodeSource> {
    const base = /^FROM (\S+)/m.exec(await readRecipe(this.defaultRecipe))![1]!;
    return {
      arch: engine.arch,
      key: base,
      run: async (script, outDir, ptyFile) => {
        const image = await this.pulled(engine, base, watch);
        const command = [
          ...[engine.program, 'run', '--rm', ...confinement(engine, userInside(engine), false)],
          mountOption({ source: outDir, target: '/out', writable: true }),
          mountOption({ source: ptyFile, target: '/pty.node' }),
          ...['--entrypoint=node', image, '-e', script, '/out', '/pty.node'],
        ];
        const { ok, errorText } = await runProgram(command, { env: engine.env, timeoutMs: 0, signal: watch.signal });
        if (!ok)
          throw new SandporchError('setup', `Could not copy Node out of ${image}: ${errorText}. Pull it afresh.`);
      },
    };
  }

  private async has({ program, env, key }: Engine, image: string, { signal }: Watch): Promise<boolean> {
    if (this.present.has(key + image)) return true;
    const inspect = [program, 'image', 'inspect', '--format={{.Id}}', image];
    // Podman's store is locked while another session's start copies an image.
    const { ok } = await runProgram(inspect, { env, signal, timeoutMs: SLOW_START_MS });
    if (ok) this.present.add(key + image);
    return ok;
  }

  private async pulled(engine: Engine, image: string, watch: Watch): Promise<string> {
    if (!IMAGE_NAME.test(image)) {
      throw new SandporchError('setup', `${JSON.stringify(image)} is not an image's name. Give one like debian:12.`);
    }
    if (await this.has(engine, image, watch)) return image;
    const full = qualified(image);
    if (full !== image && (await this.has(engine, full, watch))) return full;
    watch.onProgress(`Pulling ${full}`);
    const { ok, errorText } = await runWatched(engine, ['pull', full], watch);
    if (ok) return full;
    throw new SandporchError(
      'setup',
      `${engine.name} does not have the image ${image} and could not pull it: ${errorText}. ` +
        `Check its name and the network, and for a private image run \`${engine.name} login\`.`,
    );
  }

  private async build(engine: Engine, tag: string, file: string, context: string, watch: Watch): Promise<string> {
    const { ok, errorText } = await runWatched(
      engine,
      ['build', '--force-rm', '--tag', tag, '--file', file, context],
      watch,
    );
    if (ok) return tag;
    throw new SandporchError(
      'setup',
      `${engine.name} could not build the image from ${file}: ${errorText}. Mend that, or name a ready image with --image.`,
    );
  }
}

/** Expands a short name as Docker does. Podman would prompt for a registry, with nobody there to answer. */
export function qualified(image: string): string {
  const [first, ...rest] = image.split('/');
  if (rest.length === 0) return `docker.io/library/${image}`;
  return /[.:]|^localhost$/.test(first!) ? image : `docker.io/${image}`;
}

function tagOf(kind: string, recipe: string): string {
  return `localhost/sandporch-${kind}:${createHash('sha256').update(recipe).digest('hex').slice(0, 16)}`;
}

function readRecipe(file: string): Promise<string> {
  return readFile(file, 'utf8').catch((error: unknown) => {
    throw new SandporchError('setup', `Cannot read ${file} (${messageOf(error)}). Correct "build" in the settings.`);
  });
}

/** Each report of progress is an event in the log, so only the latest line is passed on, twice a second. */
async function runWatched(engine: Engine, args: string[], { onProgress, signal }: Watch): Promise<Outcome> {
  let latest = '';
  const timer = setInterval(() => {
    if (latest) onProgress(latest.slice(0, 200));
    latest = '';
  }, PROGRESS_MS);
  const onOutput = (text: string): void => {
    latest =
      errorSummary(
        text
          .trimEnd()
          .split(/[\r\n]/)
          .at(-1)!,
      ) || latest;
  };
  try {
    return await runProgram([engine.program, ...args], { env: engine.env, timeoutMs: 0, signal, onOutput });
  } finally {
    clearInterval(timer);
  }
}
