import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { V1Pod } from '@kubernetes/client-node';
import { z } from 'zod';
import { SandporchError } from '../../protocol/errors';
import { LIMITS } from '../../protocol/limits';
import type { Environment } from '../../protocol/shapes';
import { entriesOf, textOf } from '../paths';
import type { SandboxHost, SandboxSpec } from '../types';
import { type Cluster, openCluster } from './cluster';
import { withTimeout, explainRefusal, statusOf, whyEnded, whyPending } from './errors';

const FIRST_POLL_MS = 100;
const LONGEST_POLL_MS = 2000;
const REMOVE_MS = 5000;

const PodRecord = z.object({ files: z.array(z.string()), context: z.string(), namespace: z.string() });

/** Creates and removes this home's pods. Each is recorded in a file, and only recorded pods are ever removed. */
export class Pods {
  private readonly dir: string;

  constructor({ cacheDir, homeId }: SandboxHost) {
    this.dir = join(cacheDir, 'pods-v1', homeId);
  }

  /** Resolves once it is ready. If it never is, it is removed, and the error has the cause. */
  async start(
    cluster: Cluster,
    body: V1Pod,
    watch: Pick<SandboxSpec, 'onProgress' | 'signal' | 'options'>,
  ): Promise<V1Pod> {
    const { files, context, namespace } = cluster;
    const name = body.metadata!.name!;
    mkdirSync(this.dir, { recursive: true, mode: 0o700 });
    writeFileSync(join(this.dir, name), JSON.stringify({ files, context, namespace }));
    let isMade = true;
    try {
      await withTimeout(cluster.pods.createNamespacedPod({ namespace, body })).catch((error: unknown) => {
        isMade = statusOf(error) === undefined && /^no answer/.test(String(Object(error).message));
        throw error;
      });
      return await this.ready(cluster, name, watch);
    } catch (error) {
      await (isMade ? this.remove(cluster, name) : rmSync(join(this.dir, name)));
      watch.signal.throwIfAborted();
      throw explainRefusal(error, cluster);
    }
  }

  /** A clause on how the pod ended. Undefined if it lives, or if the cluster cannot say just now. */
  async whyEnded({ pods, namespace }: Cluster, name: string): Promise<string | undefined> {
    return withTimeout(pods.readNamespacedPod({ name, namespace })).then(whyEnded, (error: unknown) =>
      statusOf(error) === 404 ? 'its pod was deleted' : undefined,
    );
  }

  /** It never rejects. A pod that could not be removed keeps its file, for the next companion. */
  async remove({ pods, namespace }: Cluster, name: string): Promise<void> {
    const request = withTimeout(pods.deleteNamespacedPod({ name, namespace, gracePeriodSeconds: 0 }), REMOVE_MS);
    const isGone = await request.then(
      () => true,
      (error: unknown) => statusOf(error) === 404,
    );
    if (isGone) rmSync(join(this.dir, name), { force: true });
  }

  async removeOrphans(env: Environment): Promise<void> {
    await Promise.allSettled(
      entriesOf(this.dir).map(async ({ name }) => {
        const address = PodRecord.parse(JSON.parse(textOf(join(this.dir, name))));
        await this.remove(await openCluster(address, env), name);
      }),
    );
  }

  private async ready(
    cluster: Cluster,
    name: string,
    { onProgress, signal, options }: Parameters<Pods['start']>[2],
  ): Promise<V1Pod> {
    const seconds = options.kubernetes?.pendingSeconds ?? LIMITS.podPendingSeconds;
    const since = performance.now();
    for (let errorText = ''; ;) {
      const waitedMs = performance.now() - since;
      await sleep(Math.min(LONGEST_POLL_MS, FIRST_POLL_MS + waitedMs / 20), undefined, { signal });
      const pod = await withTimeout(cluster.pods.readNamespacedPod({ name, namespace: cluster.namespace }));
      const ended = whyEnded(pod);
      if (ended) throw new SandporchError('setup', `The sandbox did not start: ${ended}.`);
      if (pod.status?.containerStatuses?.[0]?.ready) return pod;
      const { text, isHopeless } = whyPending(pod);
      if (isHopeless) throw new SandporchError('setup', `${text}.`);
      if (waitedMs > seconds * 1000)
        throw new SandporchError('setup', `${text}. It waited ${seconds} s ("kubernetes.pendingSeconds").`);
      if (errorText !== text) onProgress((errorText = text));
    }
  }
}
