// What each kind of sandbox can do. Other code asks this table, and the linter refuses a comparison of a sandbox's name.

export interface SandboxCapabilities {
  /** One line, for a person who is choosing. */
  description: string;
  /** The host systems that have it. Absent if all do. */
  platforms?: string[];
  /** It may be chosen when the user names no sandbox. */
  automatic: boolean;
  /** Commands cannot reach the user's files, home folder or keys. */
  isolated: boolean;
  /** The project is sent to another machine. */
  remote: boolean;
  /** It has its own loopback, so two sandboxes can listen on the same port. */
  ownNetwork: boolean;
  /** It has its own process table, so commands cannot see another sandbox's processes. */
  ownProcesses: boolean;
  /** What keeps commands from going round the proxy: having no network device, a profile that is probed, a policy that may be off, or nothing. */
  networkBarrier: 'no-device' | 'profile' | 'policy' | 'none';
  /** Whether commands are root. `optional` needs the `allowRoot` option. */
  root: 'never' | 'optional' | 'always';
  /** Where its programs come from: the host, a container image, a disk from `sandporch image`, or a VM's stock image. */
  programs: 'host-system' | 'container-image' | 'disk-image' | 'cloud-image';
  /** It can build its image from a Dockerfile or a dev container. */
  buildsImage: boolean;
  /** It boots a whole system, which can be rebooted and may take minutes to start. */
  boots: boolean;
  /** It has a desktop, if its image does. */
  desktop: boolean;
  /** It can work directly on the host's working copy, instead of a copy that is sent to it. */
  sharesCopy: boolean;
  /** The working copy appears at the project's own absolute path. */
  projectAtOwnPath: boolean;
}

/** In order of preference. */
const SANDBOXES = {
  bubblewrap: {
    description: 'The fastest. It uses the tools on this machine.',
    platforms: ['linux'],
    automatic: true,
    isolated: true,
    remote: false,
    ownNetwork: true,
    ownProcesses: true,
    networkBarrier: 'no-device',
    root: 'never',
    programs: 'host-system',
    buildsImage: false,
    boots: false,
    desktop: false,
    sharesCopy: true,
    projectAtOwnPath: true,
  },
  seatbelt: {
    description: "macOS's own. It uses the tools on this machine, and a few of its ports.",
    platforms: ['darwin'],
    automatic: true,
    isolated: true,
    remote: false,
    ownNetwork: false,
    ownProcesses: false,
    networkBarrier: 'profile',
    root: 'never',
    programs: 'host-system',
    buildsImage: false,
    boots: false,
    desktop: false,
    sharesCopy: true,
    projectAtOwnPath: false,
  },
  container: {
    description: 'Podman or Docker, with an image of its own.',
    automatic: true,
    isolated: true,
    remote: false,
    ownNetwork: true,
    ownProcesses: true,
    networkBarrier: 'no-device',
    root: 'optional',
    programs: 'container-image',
    buildsImage: true,
    boots: false,
    desktop: false,
    sharesCopy: true,
    projectAtOwnPath: true,
  },
  vm: {
    description: 'A virtual machine, for root, a reboot or a desktop.',
    automatic: false,
    isolated: true,
    remote: false,
    ownNetwork: true,
    ownProcesses: true,
    networkBarrier: 'no-device',
    root: 'always',
    programs: 'disk-image',
    buildsImage: false,
    boots: true,
    desktop: true,
    sharesCopy: false,
    projectAtOwnPath: true,
  },
  multipass: {
    description: 'An Ubuntu virtual machine from Multipass.',
    automatic: false,
    isolated: true,
    remote: false,
    ownNetwork: true,
    ownProcesses: true,
    networkBarrier: 'no-device',
    root: 'optional',
    programs: 'cloud-image',
    buildsImage: false,
    boots: false,
    desktop: false,
    sharesCopy: false,
    projectAtOwnPath: true,
  },
  kubernetes: {
    description: 'A pod on the cluster of your kubeconfig.',
    automatic: false,
    isolated: true,
    remote: true,
    ownNetwork: true,
    ownProcesses: true,
    networkBarrier: 'policy',
    root: 'never',
    programs: 'container-image',
    buildsImage: false,
    boots: false,
    desktop: false,
    sharesCopy: false,
    projectAtOwnPath: true,
  },
  host: {
    description: 'No sandbox. The agent can do whatever you can.',
    automatic: false,
    isolated: false,
    remote: false,
    ownNetwork: false,
    ownProcesses: false,
    networkBarrier: 'none',
    root: 'never',
    programs: 'host-system',
    buildsImage: false,
    boots: false,
    desktop: false,
    sharesCopy: true,
    projectAtOwnPath: false,
  },
} satisfies Record<string, SandboxCapabilities>;

export type SandboxKind = keyof typeof SANDBOXES;
export const SANDBOX_KINDS = Object.keys(SANDBOXES) as [SandboxKind, ...SandboxKind[]];

export function capabilitiesOf(kind: SandboxKind): SandboxCapabilities {
  // A stored session may name a kind from a later release, and must still be listed.
  return SANDBOXES[kind] ?? SANDBOXES.container;
}

/** True if a sandbox is named and nothing isolates it. No automatic choice is ever such a one. */
export function isHostMode(kind: SandboxKind | undefined): boolean {
  return kind !== undefined && !capabilitiesOf(kind).isolated;
}

/** The kinds that exist on a host system, best first. */
export function sandboxesOn(platform: string): SandboxKind[] {
  return SANDBOX_KINDS.filter((kind) => capabilitiesOf(kind).platforms?.includes(platform) ?? true);
}

/** The kinds to try when the user names none, best first. */
export function automaticSandboxes(platform: string): SandboxKind[] {
  return sandboxesOn(platform).filter((kind) => capabilitiesOf(kind).automatic);
}
