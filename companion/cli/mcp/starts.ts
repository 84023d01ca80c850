import { callerEnvironment } from '../../client';
import type { Options } from '../../protocol/options';
import { withAnySignal } from '../../protocol/signals';
import type { Cli } from '../cli';

/** Below the minute after which the official SDK's clients cancel a call. */
const START_WAIT_MS = 45_000;
const STILL_STARTING =
  'It is still starting: a first image or a set-up can take minutes. Do not start another. Other tools wait until it ' +
  'is ready, so if one times out, call it again.';

interface Start {
  /** The call's arguments and signal. */
  key: string;
  signal: AbortSignal;
  opened: { session: string };
}

/** Starts sessions so that a client's time limit does not throw away an image's build or a set-up. */
export class Starts {
  readonly all = new Set<string>();
  /** By id, those that the client has not been told of. */
  private readonly unclaimed = new Map<string, Start>();
  /** Those whose notes the client has yet to get. */
  private readonly starting = new Set<string>();

  constructor(
    private readonly cli: Cli,
    private readonly options: Options,
    private readonly waitMs = START_WAIT_MS,
  ) {}

  /** Gives the text for the client. */
  async start(dir: string, name: string | undefined, signal: AbortSignal): Promise<string> {
    const key = JSON.stringify([dir, name]);
    const earlier = [...this.unclaimed.values()].find((start) => start.key === key && start.signal.aborted);
    const request = { dir, name, options: this.options, env: callerEnvironment() };
    const opened = earlier?.opened ?? (await this.cli.request('session.start', request));
    const { session } = opened;
    this.unclaimed.set(session, { key, signal, opened });
    this.all.add(session);
    this.starting.add(session);
    // A client that has cancelled once has a shorter time limit than our wait.
    const late = AbortSignal.timeout(earlier ? 1000 : this.waitMs);
    try {
      const notes = await withAnySignal([signal, late], (any) => this.untilReady(session, any));
      return [JSON.stringify(opened), ...notes].join('\n\n');
    } catch (error) {
      if (!late.aborted) throw error;
      return `${JSON.stringify(opened)}\n\n${STILL_STARTING}`;
    } finally {
      if (!signal.aborted) this.claim(session);
    }
  }

  /** Gives the notes of its start, once. Throws if the start failed. */
  async untilReady(session: string, signal: AbortSignal): Promise<string[]> {
    if (!this.starting.has(session)) return [];
    const client = await this.cli.client();
    await client.request('session.wait', { session, until: 'ready' }, signal);
    if (!this.starting.delete(session)) return [];
    const { events } = await client.request('session.events', { session });
    return events.flatMap((event) => (event.kind === 'notice' || event.kind === 'agent.told' ? event.text : []));
  }

  /** The client knows this session's id. */
  claim(session: string): void {
    this.unclaimed.delete(session);
  }

  /** One that has become ready stays, since a person may be working in it. */
  async removeUnclaimed(): Promise<void> {
    const remove = async (session: string): Promise<void> => {
      const { state } = await this.cli.request('session.status', { session });
      if (state === 'starting') await this.cli.request('session.remove', { session, force: true });
    };
    await Promise.allSettled([...this.unclaimed.keys()].map(remove));
  }
}
