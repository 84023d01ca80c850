import type { V1Pod } from '@kubernetes/client-node';
import { messageOf, SandporchError } from '../../protocol/errors';
import type { Cluster } from './cluster';

const REQUEST_TIMEOUT_MS = 20_000;
const MANIFEST = 'the role in media/kubernetes/sandporch.yaml';

/** A request's HTTP status, if it got as far as that. */
export function statusOf(error: unknown): number | undefined {
  const { code } = Object(error) as { code?: unknown };
  return typeof code === 'number' ? code : undefined;
}

/** Adds a time-out, since the client library waits for ever on a silent server. */
export function withTimeout<T>(request: Promise<T>, ms = REQUEST_TIMEOUT_MS): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`no answer after ${ms / 1000} s`)), ms);
    void request.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** A failed request, as its cause and its fix. */
export function explainRefusal(error: unknown, { server, context, namespace }: Cluster): SandporchError {
  if (error instanceof SandporchError) return error;
  const { body } = Object(error) as { body?: unknown };
  const errorText = (
    /"message":\s*("(?:[^"\\]|\\.)*")/.exec(String(body))?.[1] ?? JSON.stringify(messageOf(error))
  ).slice(0, 2000);
  const cause = errorText.slice(1, -1).replace(/\\"/g, '"').replace(/\.$/, '');
  const failure = (text: string): SandporchError => new SandporchError('setup', text);
  const status = statusOf(error);
  if (status === undefined)
    return failure(`Cannot reach the cluster of ${context} at ${server}: ${cause}. Try \`kubectl get pods\`.`);
  if (status === 401) return failure(`The cluster does not accept the credentials of ${context}. Log in again.`);
  if (/exceeded quota|failed quota/.test(cause)) {
    return failure(
      `The quota of ${namespace} is used up: ${cause}. Stop a session, lower "limits", or have the quota raised.`,
    );
  }
  if (/RuntimeClass/.test(cause)) return failure(`${cause}. Correct "kubernetes.runtimeClassName".`);
  if (status === 404) return failure(`${cause}. Create the namespace, or name another in "kubernetes.namespace".`);
  if (status === 403 && /cannot \w+ resource/.test(cause))
    return failure(`The cluster forbids it: ${cause}. Ask for ${MANIFEST}.`);
  return failure(`The cluster refused the pod: ${cause}. Change "kubernetes" or "limits" in the settings.`);
}

/** Why a pod is not running yet, and whether waiting can help. */
export function whyPending({ status }: V1Pod): { text: string; isHopeless?: boolean } {
  const unscheduled = status?.conditions?.find(({ type, status }) => type === 'PodScheduled' && status === 'False');
  if (unscheduled) {
    const cause = unscheduled.message?.replace(/\.? (no new claims.*|preemption:.*)/, '');
    return {
      text: `No node can take the pod: ${cause}. Lower "kubernetes.requests", or check its node selector and tolerations`,
    };
  }
  for (const { image, state } of [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])]) {
    const { reason = '', message } = state?.waiting ?? {};
    if (/Pull|ImageName|Registry/.test(reason)) {
      return {
        text: `The image ${image} cannot be pulled (${message ?? reason}). Check its name, and "kubernetes.imagePullSecrets"`,
        isHopeless: true,
      };
    }
    if (/Error$/.test(reason)) return { text: `The container cannot be made: ${message ?? reason}`, isHopeless: true };
  }
  const isScheduled = status?.conditions?.length;
  return {
    text: isScheduled
      ? 'The pod is pending: its node is fetching images and starting it'
      : 'The pod is pending: it waits for the scheduler',
  };
}

/** Undefined for a pod that lives. Otherwise a clause on how it ended. */
export function whyEnded({ metadata, status }: V1Pod): string | undefined {
  const disruption = status?.conditions?.find(({ type, status }) => type === 'DisruptionTarget' && status === 'True');
  if (disruption || status?.reason === 'Evicted')
    return `its pod was evicted (${disruption?.message ?? status?.message})`;
  if (metadata?.deletionTimestamp) return 'its pod was deleted';
  if (status?.reason === 'DeadlineExceeded') return 'its pod reached its deadline. Raise "kubernetes.deadlineSeconds"';
  const failedInit = status?.initContainerStatuses?.find(({ state }) => state?.terminated?.exitCode);
  const { image, state } = failedInit ?? status?.containerStatuses?.[0] ?? {};
  const ending = state?.terminated;
  if (!ending) return status?.phase === 'Failed' ? `its pod failed (${status.message ?? status.reason})` : undefined;
  if (ending.reason === 'OOMKilled') return 'its pod ran out of memory. Raise "limits.memoryMb"';
  const errorText = ending.message?.trim().replace(/\s+/g, ' ').slice(-400) ?? `status ${ending.exitCode}`;
  if (failedInit)
    return `the helper's runtime could not be taken from ${image} (${errorText}). "kubernetes.runtimeImage" needs Node 20 or later with glibc`;
  return ending.reason === 'StartError'
    ? `the image ${image} did not start (${errorText}). It needs /bin/sh`
    : `its helper ended (${errorText})`;
}
