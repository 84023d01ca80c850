import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import type * as Kubernetes from '@kubernetes/client-node';
import { messageOf } from '../../protocol/errors';
import type { KubernetesOptions } from '../../protocol/options';
import type { Environment } from '../../protocol/shapes';
import { homeOf } from '../environment';
import { Unavailable } from '../unavailable';

/** Identifies a namespace on a cluster, so that it can be found again. */
export interface Address {
  files: string[];
  context?: string;
  namespace?: string;
}

export interface Cluster extends Required<Address> {
  server: string;
  config: Kubernetes.KubeConfig;
  pods: Kubernetes.CoreV1Api;
  policies: Kubernetes.NetworkingV1Api;
}

/** Uses the caller's environment. The client library would use the companion's, which may be out of date. */
export function addressOf(env: Environment, { context, namespace }: KubernetesOptions = {}): Address {
  const named = env.KUBECONFIG ? env.KUBECONFIG.split(delimiter) : [join(homeOf(env), '.kube/config')];
  return { files: named.filter((file) => file && existsSync(file)), context, namespace };
}

/** Reads the kubeconfig without contacting the cluster. */
export async function openCluster({ files, ...wanted }: Address, env: Environment): Promise<Cluster> {
  if (files.length === 0)
    throw new Unavailable('There is no kubeconfig.', 'Set KUBECONFIG, or put one at ~/.kube/config.');
  const { KubeConfig, CoreV1Api, NetworkingV1Api } = await import('@kubernetes/client-node');
  const parts = files.map((file) => {
    const part = new KubeConfig();
    try {
      part.loadFromFile(file, { onInvalidEntry: 'filter' });
    } catch (error) {
      // A parser's later lines quote the file, which holds credentials.
      throw new Unavailable(
        `${file} cannot be read: ${messageOf(error).split('\n')[0]}.`,
        'Try `kubectl config view`.',
      );
    }
    return part;
  });
  // As for kubectl, the first file to name something wins.
  const context = wanted.context ?? parts.find(({ currentContext }) => currentContext)?.currentContext ?? '';
  const config = new KubeConfig();
  config.loadFromOptions({
    currentContext: context,
    contexts: parts.flatMap((part) => part.contexts),
    clusters: parts.flatMap((part) => part.clusters),
    users: parts.flatMap((part) => part.users).map((user) => withEnvironment(user, env)),
  });
  const server = config.getCurrentCluster()?.server;
  if (!server) {
    const names = config.contexts.map(({ name }) => name).join(', ') || 'none';
    const problem = context
      ? `The kubeconfig has no context ${context} with a cluster.`
      : 'The kubeconfig names no current context.';
    throw new Unavailable(problem, `Choose one with \`kubectl config use-context\`. It has: ${names}.`);
  }
  const namespace = wanted.namespace ?? config.getContextObject(context)?.namespace ?? 'default';
  return {
    files,
    context,
    namespace,
    server,
    config,
    pods: config.makeApiClient(CoreV1Api),
    policies: config.makeApiClient(NetworkingV1Api),
  };
}

/** A credential program needs the caller's PATH and cloud profile. */
function withEnvironment(user: Kubernetes.User, env: Environment): Kubernetes.User {
  if (!user.exec) return user;
  const inherited = Object.entries(env).map(([name, value]) => ({ name, value }));
  return { ...user, exec: { ...user.exec, env: [...inherited, ...(user.exec.env ?? [])] } };
}
