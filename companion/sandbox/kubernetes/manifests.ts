import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import type { V1Container, V1NetworkPolicy, V1Pod, V1PodSpec } from '@kubernetes/client-node';
import { POD_FLAG } from '../../protocol/guest/pod';
import { LIMITS } from '../../protocol/limits';
import { INIT } from '../container/scripts';
import { HELPER_BUNDLE, HOST_NAME } from '../helper-process';
import { HELPER_COMMAND, RUNTIME_DIR } from '../runtime';
import { COLLECT, NODE_LAUNCHER } from '../runtime/scripts';
import type { SandboxHost, SandboxSpec } from '../types';

export const HOME = '/home/sandporch';
export const CONTAINER = 'session';
export const CANARY_PORT = 8080;
export const RESTRICTED_LABELS = { 'sandporch/network': 'none' };

const RUNTIME_IMAGE = 'docker.io/library/node:22-bookworm-slim';
const DEFAULT_IMAGE = 'docker.io/library/node:22-bookworm';
const DEFAULT_LIMITS = { memoryMb: 4096, cpus: 2 };
const DEFAULT_REQUESTS = { memoryMb: 512, cpus: 0.25 };
const CANARY_RESOURCES = { limits: { memory: '128Mi', cpu: '500m' }, requests: { memory: '64Mi', cpu: '10m' } };
const CANARY_SECONDS = 1800;

export const DENY_ALL: V1NetworkPolicy = {
  metadata: { name: 'sandporch-deny-all' },
  spec: { podSelector: { matchLabels: RESTRICTED_LABELS }, policyTypes: ['Ingress', 'Egress'] },
};

/** Runs in the runtime's image. The helper comes in the pod's own variables, so nothing has to be in the cluster first. */
const UNPACK = `{
const fs = require('fs'), [out, pty] = [process.argv[1], process.argv[1] + '/prebuilds/linux-' + process.arch + '/pty.node'];
const unpack = (name) => require('zlib').gunzipSync(Buffer.from(process.env[name], 'base64'));
fs.mkdirSync(require('path').dirname(pty), { recursive: true });
fs.writeFileSync(pty, unpack('PTY_' + process.arch));
fs.writeFileSync(out + '/${HELPER_BUNDLE}', unpack('HELPER'));
fs.writeFileSync(out + '/node', unpack('LAUNCHER'), { mode: 0o755 });
process.argv.push(pty);
}${COLLECT}`;

const packed = new Map<string, V1Container['env']>();

function helperVariables({ distDir }: SandboxHost): V1Container['env'] {
  const read = (name: string): Buffer => readFileSync(join(distDir, name));
  const make = (): V1Container['env'] =>
    Object.entries({
      HELPER: read(HELPER_BUNDLE),
      LAUNCHER: NODE_LAUNCHER,
      PTY_x64: read('prebuilds/linux-x64/pty.node'),
      PTY_arm64: read('prebuilds/linux-arm64/pty.node'),
    }).map(([name, content]) => ({ name, value: gzipSync(content).toString('base64') }));
  return packed.get(distDir) ?? packed.set(distDir, make()).get(distDir);
}

export function sessionPod(host: SandboxHost, name: string, { root, options }: SandboxSpec): V1Pod {
  const { kubernetes: settings = {}, image = DEFAULT_IMAGE } = options;
  const limits = {
    memoryMb: options.limits?.memoryMb ?? DEFAULT_LIMITS.memoryMb,
    cpus: options.limits?.cpus ?? DEFAULT_LIMITS.cpus,
  };
  const requests = {
    memoryMb: Math.min(limits.memoryMb, settings.requests?.memoryMb ?? DEFAULT_REQUESTS.memoryMb),
    cpus: Math.min(limits.cpus, settings.requests?.cpus ?? DEFAULT_REQUESTS.cpus),
  };
  const resources = { limits: quantities(limits), requests: quantities(requests) };
  const folders = { project: root, home: HOME, tmp: '/tmp', 'var-tmp': '/var/tmp', shm: '/dev/shm' };
  const runtime = { name: 'runtime', mountPath: RUNTIME_DIR };
  return podOf(host, name, RESTRICTED_LABELS, options, {
    activeDeadlineSeconds: settings.deadlineSeconds ?? LIMITS.podDeadlineSeconds,
    volumes: ['runtime', ...Object.keys(folders)].map((name) => ({
      name,
      emptyDir: name === 'shm' ? { medium: 'Memory' } : {},
    })),
    initContainers: [
      confined({
        ...{ name: 'runtime', image: settings.runtimeImage ?? RUNTIME_IMAGE, resources, volumeMounts: [runtime] },
        command: ['node', '-e', UNPACK, RUNTIME_DIR],
        env: helperVariables(host),
      }),
    ],
    containers: [
      confined({
        ...{ name: CONTAINER, image, resources, workingDir: '/' },
        command: ['/bin/sh', '-c', INIT, 'sh', HOME, ...HELPER_COMMAND, POD_FLAG],
        volumeMounts: [
          { ...runtime, readOnly: true },
          ...Object.entries(folders).map(([name, mountPath]) => ({ name, mountPath })),
        ],
      }),
    ],
  });
}

/** It only listens. Any pod can reach any other unless a policy is enforced, so it shows whether one is. */
export function canaryPod(host: SandboxHost, name: string, { options }: SandboxSpec): V1Pod {
  return podOf(host, name, {}, options, {
    activeDeadlineSeconds: CANARY_SECONDS,
    containers: [
      confined({
        name: 'canary',
        image: options.kubernetes?.runtimeImage ?? RUNTIME_IMAGE,
        command: ['node', '-e', `require('net').createServer((socket) => socket.destroy()).listen(${CANARY_PORT})`],
        resources: CANARY_RESOURCES,
        readinessProbe: { tcpSocket: { port: CANARY_PORT }, periodSeconds: 1 },
      }),
    ],
  });
}

function podOf(
  { homeId }: SandboxHost,
  name: string,
  labels: object,
  { kubernetes = {} }: SandboxSpec['options'],
  spec: V1PodSpec,
): V1Pod {
  const { runtimeClassName, nodeSelector, tolerations, imagePullSecrets, user = 1000 } = kubernetes;
  return {
    metadata: { name, labels: { 'app.kubernetes.io/managed-by': 'sandporch', 'sandporch/home': homeId, ...labels } },
    spec: {
      ...{ ...spec, runtimeClassName, tolerations, hostname: HOST_NAME },
      nodeSelector: { 'kubernetes.io/os': 'linux', ...nodeSelector },
      // Attempts at one task build and test at the same moments, so they are better off on different nodes.
      topologySpreadConstraints: [
        {
          maxSkew: 1,
          topologyKey: 'kubernetes.io/hostname',
          whenUnsatisfiable: 'ScheduleAnyway',
          labelSelector: { matchLabels: { 'sandporch/home': homeId } },
        },
      ],
      imagePullSecrets: imagePullSecrets?.map((name) => ({ name })),
      ...{ restartPolicy: 'Never', terminationGracePeriodSeconds: 0 },
      ...{ automountServiceAccountToken: false, enableServiceLinks: false },
      // The proxy resolves names. The cluster's DNS server would be a way to leak data.
      ...{ dnsPolicy: 'None', dnsConfig: { nameservers: ['127.0.0.1'] } },
      securityContext: {
        runAsNonRoot: true,
        runAsUser: user,
        runAsGroup: user,
        fsGroup: user,
        seccompProfile: { type: 'RuntimeDefault' },
      },
    },
  };
}

function confined(container: V1Container): V1Container {
  return {
    ...container,
    terminationMessagePolicy: 'FallbackToLogsOnError',
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
  };
}

function quantities({ memoryMb, cpus }: { memoryMb: number; cpus: number }): Record<string, string> {
  return { memory: `${memoryMb}Mi`, cpu: `${Math.round(cpus * 1000)}m` };
}
