import { SandporchError } from '../../protocol/errors';
import { portableVariables } from '../environment';
import { type HelperProcess, HOST_NAME, spawnHelper } from '../helper-process';
import { splitLimits } from '../limits';
import { runProgram } from '../run-program';
import { guestRuntime, HELPER_COMMAND, localNode } from '../runtime';
import type { Backend, StartedSandbox, RunningHelper, SandboxHost, SandboxSpec } from '../types';
import { confinement, limitOptions, ROOT, streamOptions, userInside } from './arguments';
import { type Engine, Engines } from './engine';
import { Images } from './images';
import { ADD_USER, AS_ROOT, CANNOT_WRITE, helperAs, INIT, REQUIRE_WRITABLE } from './scripts';
import { remoteStorage, sharedStorage } from './storage';

const HOME_LABEL = 'sandporch.home';
const EXIT_MS = 3000;
/** Changing the owner of root's files back to the user walks the whole working copy. */
const RESTORE_OWNER_MS = 120_000;

/** Podman or Docker. The helper runs from a runtime of its own, so any image with a shell will do. */
export function containerBackend(host: SandboxHost): Backend {
  const engines = new Engines();
  const images = new Images(host);
  const nameOf = (id: string): string => `sandporch-${host.homeId}-${id}`;

  async function start(spec: SandboxSpec): Promise<StartedSandbox> {
    const engine = await engines.find(spec.clientEnv);
    const image = await images.forSpec(engine, spec);
    const node = (await localNode(engine.arch, spec.clientEnv)) ?? (await images.defaultNode(engine, spec));
    const runtime = await guestRuntime(host, node);
    spec.signal.throwIfAborted();

    const storage = engine.isRemote
      ? await remoteStorage(spec, engine, image, runtime)
      : sharedStorage(spec, host, runtime);
    const { limits, unenforced } = splitLimits(spec.options.limits, engine.enforces);
    const { allowRoot = false } = spec.options;
    // A new volume is root's.
    const user = engine.isRemote ? ROOT : userInside(engine);
    // With no new privileges, Docker gives a later root no capability that the first process lacked.
    const startsAsRoot = allowRoot && engine.name === 'docker' && user.uid !== 0;
    const name = nameOf(spec.id);
    // A Mac's file sharing reports owners that it does not enforce.
    const init = process.platform === 'linux' ? `${REQUIRE_WRITABLE}\n${INIT}` : INIT;
    const helper = spawnHelper(
      [
        ...[engine.program, 'run', '--rm', `--name=${name}`, `--label=${HOME_LABEL}=${host.homeId}`],
        // An engine's log would hold a copy of the whole stream.
        ...[...streamOptions(engine), '--log-driver=none', '--no-healthcheck', '--stop-timeout=0', '--shm-size=1g'],
        ...[`--hostname=${HOST_NAME}`, '--workdir=/'],
        ...confinement(engine, startsAsRoot ? ROOT : user, allowRoot),
        ...limitOptions(limits),
        ...storage.options,
        ...['--entrypoint=/bin/sh', image, '-c', init, 'sh', storage.home],
        ...(startsAsRoot ? helperAs(user) : HELPER_COMMAND),
      ],
      engine.env,
    );

    const asRoot = (script: string, ...args: (string | number)[]): string[] => [
      ...[engine.program, 'exec', ...streamOptions(engine), '--user=0:0', name],
      ...['/bin/sh', '-c', script, 'sh', ...args.map(String)],
    ];
    const rootHelpers = new Set<RunningHelper>();
    const startRootHelper = (): RunningHelper => {
      const second = spawnHelper(asRoot(AS_ROOT, user.uid, user.gid, ...storage.writable), engine.env);
      const running: RunningHelper = {
        ...second,
        async stop() {
          second.transport.close();
          if (!(await second.endsWithin(RESTORE_OWNER_MS))) second.child.kill('SIGKILL');
          rootHelpers.delete(running);
        },
      };
      rootHelpers.add(running);
      return running;
    };

    const env = { ...portableVariables(spec.clientEnv), HOME: storage.home, ...spec.options.env };
    return {
      transport: helper.transport,
      ended: helper.ended,
      config: { root: spec.root, dir: spec.dir, env, isolated: true },
      objectDirs: storage.objectDirs,
      ownCopy: engine.isRemote,
      unenforced,
      // Rootless Podman first copies the whole image, to give its files to the user.
      slowStart: `Waiting for ${engine.name}. An image's first start can take minutes.`,
      startRootHelper: allowRoot ? startRootHelper : undefined,
      async afterHandshake() {
        // Podman does this by itself. An image without the file has no use for the name.
        if (engine.name === 'docker' && user.uid !== 0) {
          await runProgram(asRoot(ADD_USER, user.uid, user.gid, storage.home), { env: engine.env });
        }
      },
      explainFailure(errorText) {
        images.forget();
        return explainFailure(errorText, engine, image);
      },
      beforeStop: async () => void (await Promise.all([...rootHelpers].map((running) => running.stop()))),
      stop: () => removeContainer(engine, name, helper),
    };
  }

  return {
    check: async (env) => void (await engines.find(env)),
    runsHostBinaries: () => process.platform === 'linux',
    start,
    // A container exits when its stream closes, so only those whose helper hung are left.
    async reap(ids, env) {
      const answering = await engines.all(env);
      if (answering.length === 0) await engines.find(env);
      for (const { program } of answering) {
        const filter = `--filter=label=${HOME_LABEL}=${host.homeId}`;
        const { stdout } = await runProgram([program, 'ps', '--all', filter, '--format={{.Names}}'], { env });
        const left = ids.map(nameOf).filter((name) => stdout.split('\n').includes(name));
        if (left.length > 0) await runProgram([program, 'rm', '--force', '--volumes', ...left], { env });
      }
    },
    async describe(env) {
      const { name, version, rootless, program, enforces } = await engines.find(env);
      return {
        detail: `${name} ${version}${rootless ? ', rootless,' : ''} at ${program}`,
        enforces,
        limitsFix:
          'A rootless engine needs cgroup v2, with the memory, pids and cpu controllers delegated to the user.',
      };
    },
  };
}

/** The engine removes a container whose helper exited normally. Any other has to be removed by force. */
async function removeContainer({ program, env }: Engine, name: string, helper: HelperProcess): Promise<void> {
  if ((await helper.endsWithin(EXIT_MS)) && helper.child.exitCode === 0) return;
  const remove = (): Promise<unknown> => runProgram([program, 'rm', '--force', '--volumes', name], { env });
  await remove();
  if (await helper.endsWithin(EXIT_MS)) return;
  // The engine was still making it.
  helper.child.kill('SIGKILL');
  await remove();
}

function explainFailure(errorText: string, engine: Engine, image: string): SandporchError | undefined {
  const failure = (message: string): SandporchError => new SandporchError('setup', message);
  if (/exec format error/i.test(errorText)) {
    return failure(`The image ${image} is for another processor. Use one that was built for ${engine.arch}.`);
  }
  if (/\/bin\/sh\W.*(no such file|not found)/i.test(errorText)) {
    return failure(
      `The image ${image} has no working /bin/sh, which is all that Sandporch needs of it. ` +
        'Use a variant with a shell (often tagged "debug"), or add busybox to it.',
    );
  }
  if (errorText.includes(CANNOT_WRITE)) {
    return failure(
      `${engine.name} shows your files under another owner, so a container cannot write to them. Use an engine that ` +
        'runs on this machine itself (SANDPORCH_ENGINE chooses one), or --sandbox bubblewrap.',
    );
  }
  if (/bind source path does not exist|mounts denied|statfs/i.test(errorText)) {
    return failure(
      `${engine.name} cannot see this machine's files: ${errorText}. Use an engine on this machine, and share the project ` +
        "and Sandporch's own folders with its virtual machine.",
    );
  }
  return undefined;
}
