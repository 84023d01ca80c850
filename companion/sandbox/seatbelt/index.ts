import { join } from 'node:path';
import type { PortBlock } from '../../protocol/guest/shared-system';
import type { Environment } from '../../protocol/shapes';
import { layOver } from '../../protocol/variables';
import { AsyncMemo } from '../async-memo';
import { killMarked } from '../host-processes';
import { makeHomeDir } from '../layout';
import { splitLimits } from '../limits';
import { realPath, statOf } from '../paths';
import { relocateDependencies } from '../relocation';
import { copyEnvironments } from '../toolchains/python-environments';
import type { Backend, SandboxHost, SandboxSpec, StartedSandbox } from '../types';
import { ConfinedHelper } from './confined-helper';
import { FixedPorts } from './fixed-ports';
import { Grants } from './grants';
import { planProject } from './plan';
import { allowSystem, TemporaryFolders } from './system';
import { explainFailure, tryOut } from './trial';

/** macOS's own sandbox around the host's programs. It has rules but no mounts, and no network or processes of its own. */
export function seatbeltBackend(host: SandboxHost): Backend {
  // Never from PATH, where a project could put its own. The variable is for a stand-in, and the probe holds for that too.
  const standIn = process.env.SANDPORCH_SANDBOX_EXEC;
  const sandboxExec = standIn || '/usr/bin/sandbox-exec';
  const trials = new AsyncMemo<void>();
  const fixedPorts = new FixedPorts();

  async function start(spec: SandboxSpec): Promise<StartedSandbox> {
    const { id, options, scratchDir: outsideDir } = spec;
    const grants = new Grants(realPath(makeHomeDir(spec))!, host.hiddenPaths);
    allowSystem(grants, host);
    const plan = await planProject(spec, grants);
    await copyEnvironments(plan.copies, spec);
    const lease = await fixedPorts.lease(spec);
    const morePorts = [...lease.open, ...(options.hostPorts ?? [])];
    const helper = await ConfinedHelper.start(host, { sandboxExec, id, grants, outsideDir, morePorts }).catch(
      (error: unknown) => {
        lease.release();
        throw error;
      },
    );
    const inUse = lease.closed.map(
      (port) => `Port ${port} is closed to this sandbox, because another program was using it.`,
    );
    const { block } = helper.ports;
    const env = { ...plan.env, ...helper.env, ...programSettings(grants.home, helper.env.TMPDIR!, block) };
    return {
      transport: helper.process.transport,
      ended: helper.process.ended,
      config: {
        ...{ root: plan.copyDir, dir: plan.dir, env: layOver(env, options.env) },
        ...{ isolated: true, ownProcesses: false, ports: block, rules: describeRules(block, lease.open, inUse) },
      },
      objectDirs: spec.objectDirs.filter(statOf),
      unenforced: splitLimits(options.limits, []).unenforced,
      warnings: [
        ...plan.warnings,
        ...inUse.map((text) => ({ code: 'port-in-use', message: `${text} Stop that first.` })),
      ],
      explainFailure,
      async afterHandshake(guest) {
        await helper.probe(guest);
        helper.serve(guest);
        await relocateDependencies(guest, spec, plan.copyDir, plan.environments);
      },
      stop: () => helper.stop().finally(lease.release),
    };
  }

  return {
    runsOnAnyPlatform: !!standIn,
    check: () => trials.get(sandboxExec, () => tryOut(host, sandboxExec)),
    runsHostBinaries: () => true,
    start,
    async reap(ids) {
      await killMarked(host, ids);
      for (const id of ids) await new TemporaryFolders(host, id).remove();
    },
    describe: async () => ({
      detail: `${sandboxExec}, which kept a probe from files, ports and processes outside it`,
      enforces: [],
      limitsFix: 'macOS has no such limits. Use --sandbox container for them.',
    }),
  };
}

/** For the programs that would otherwise reach for /tmp, the real home folder or a port that is not theirs. */
function programSettings(home: string, tmp: string, { first }: PortBlock): Environment {
  // Java's sockets reach 127.0.0.1 by an IPv6 address, which Seatbelt does not take for localhost.
  const java = { 'java.net.preferIPv4Stack': 'true', 'user.home': home, 'java.io.tmpdir': tmp };
  return {
    PORT: `${first}`,
    TMPPREFIX: join(tmp, 'zsh'),
    CLAUDE_CODE_TMPDIR: tmp,
    CFFIXED_USER_HOME: home,
    GRADLE_USER_HOME: join(home, '.gradle'),
    JAVA_TOOL_OPTIONS: Object.entries(java)
      .map(([name, value]) => `-D${name}=${/\s/.test(value) ? `"${value}"` : value}`)
      .join(' '),
  };
}

function describeRules({ first, last }: PortBlock, fixed: number[], inUse: string[]): string {
  return [
    ...inUse.slice(0, 3),
    `On localhost, only the ports ${[...fixed, `${first} to ${last}`].join(', ')} can be listened on or reached.`,
    `Write $PORT for ${first}, since checks get other numbers.`,
    'Port 0 works only in Node, and a fixed port only if the user lists it in the "ports" setting.',
    'Write only in this folder, $HOME and $TMPDIR, not in /tmp. ps and pgrep do not run, so keep $! to stop a job.',
    'For HTTPS, pip may need --use-deprecated=legacy-certs.',
    'If the project needs more, the user can use --sandbox container.',
  ].join(' ');
}
