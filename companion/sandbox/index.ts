import { messageOf, SandporchError } from '../protocol/errors';
import { automaticSandboxes, capabilitiesOf, SANDBOX_KINDS, sandboxesOn } from '../protocol/sandboxes';
import type { Diagnosis, Environment, SandboxKind } from '../protocol/shapes';
import { bubblewrapBackend } from './bubblewrap';
import { containerBackend } from './container';
import { hostBackend } from './host';
import { kubernetesBackend } from './kubernetes';
import { launch } from './launch';
import { multipassBackend } from './multipass';
import { SandboxRecords } from './records';
import { LIMIT_NAMES, describeLimits } from './limits';
import { seatbeltBackend } from './seatbelt';
import type { Backend, Sandboxes, SandboxHost } from './types';
import { Unavailable } from './unavailable';
import { vmBackend } from './vm';

export function createSandboxes(host: SandboxHost, platform = process.platform): Sandboxes {
  const vm = vmBackend(host);
  const backends: Record<SandboxKind, Backend> = {
    bubblewrap: bubblewrapBackend(host),
    seatbelt: seatbeltBackend(host),
    container: containerBackend(host),
    vm,
    multipass: multipassBackend(host),
    kubernetes: kubernetesBackend(host),
    host: hostBackend(host),
  };
  const available = sandboxesOn(platform);
  const automatic = automaticSandboxes(platform);
  const records = new SandboxRecords(host);

  function backendOf(kind: SandboxKind): Backend {
    if (!available.includes(kind) && !backends[kind].runsOnAnyPlatform) {
      throw new Unavailable('That sandbox does not exist on this operating system.', `Use --sandbox ${automatic[0]}.`);
    }
    return backends[kind];
  }

  function runsWindows(kind: SandboxKind, image: string | undefined): boolean {
    return capabilitiesOf(kind).programs === 'disk-image' && image !== undefined && vm.images.hasWindows(image);
  }

  async function diagnose(kind: SandboxKind, env: Environment): Promise<Diagnosis[]> {
    let found: Awaited<ReturnType<Backend['describe']>>;
    try {
      await backendOf(kind).check(env);
      found = await backendOf(kind).describe(env);
    } catch (error) {
      const known = error instanceof Unavailable ? error : undefined;
      return [{ name: kind, status: 'missing', detail: known?.problem ?? messageOf(error), fix: known?.fix }];
    }
    if (!found) return [];
    const lacking = LIMIT_NAMES.filter((name) => !found.enforces.includes(name));
    const name = `${kind} limits`;
    return [
      { name: kind, status: 'ok', detail: found.detail },
      lacking.length === 0
        ? { name, status: 'ok', detail: `Can limit ${describeLimits(LIMIT_NAMES)}.` }
        : { name, status: 'limited', detail: `Cannot limit ${describeLimits(lacking)} here.`, fix: found.limitsFix },
    ];
  }

  return {
    images: vm.images,

    async choose(wanted, env) {
      const failures: unknown[] = [];
      for (const kind of wanted ? [wanted] : automatic) {
        try {
          await backendOf(kind).check(env);
          return kind;
        } catch (error) {
          failures.push(error);
        }
      }
      if (failures.length === 1) throw failures[0];
      throw new SandporchError('setup', `No sandbox can run here.\n${failures.map(messageOf).join('\n')}`);
    },

    runsHostBinaries: async (kind, root, image) => !runsWindows(kind, image) && backendOf(kind).runsHostBinaries(root),
    runsWindows,

    launch: async (spec) => launch(backendOf(spec.kind), spec, records),

    async reap(env) {
      // If an engine does not answer, its records stay for the next start.
      await Promise.allSettled(
        SANDBOX_KINDS.map(async (kind) => {
          const backend = backends[kind];
          await backend.removeLeftovers?.(env);
          const ids = await records.list(kind);
          if (ids.length > 0) await backend.reap(ids, env);
          for (const id of ids) await records.remove(kind, id);
        }),
      );
    },

    async diagnose(env) {
      const rows = (await Promise.all(automatic.map((kind) => diagnose(kind, env)))).flat();
      // One working engine is enough, so the others are then optional.
      const anyWorks = rows.some(({ status }) => status === 'ok');
      const onRequest = available.filter((kind) => !automatic.includes(kind));
      const others = (await Promise.all(onRequest.map((kind) => diagnose(kind, env)))).flat();
      const optional = (row: Diagnosis): Diagnosis => (row.status === 'missing' ? { ...row, status: 'limited' } : row);
      return [...(anyWorks ? rows.map(optional) : rows), ...others.map(optional)];
    },
  };
}
