import { errnoOf, messageOf, SandporchError } from '../protocol/errors';
import type { Result } from '../protocol/link/methods';
import { Peer } from '../protocol/link/peer';
import type { Transport } from '../protocol/link/transport';
import type { Methods } from '../protocol/methods';
import { PROTOCOL_VERSION } from '../protocol/version';
import type { Home } from './home';
import { openWebSocket } from './web-socket';

/** The typed client: `client.request('session.list', {})`. Close it when done. */
export type Client = Peer<Methods>;

export interface Connection {
  client: Client;
  companion: Result<Methods, 'hello'>;
}

type OpenSocket = (path: string, timeoutMs: number) => Promise<Transport>;

const HANDSHAKE_MS = 20_000;
const NOT_RUNNING = ['ENOENT', 'ECONNREFUSED', 'ECONNRESET', 'EPIPE'];

/** Connects to the home's companion, and starts it first if none runs. `distDir` holds its bundle. */
export async function connect(
  home: Home,
  distDir: string,
  env: NodeJS.ProcessEnv,
  open?: OpenSocket,
): Promise<Connection> {
  const running = await connectIfRunning(home, open);
  if (running) return running;
  const { launchCompanion } = await import('./launch');
  return launchCompanion(home, distDir, env, () => connectIfRunning(home, open));
}

export async function connectIfRunning(home: Home, open?: OpenSocket): Promise<Connection | undefined> {
  const client = await dial(home, open);
  if (!client) return undefined;
  try {
    return { client, companion: await client.request('hello', { protocol: PROTOCOL_VERSION, cwd: currentFolder() }) };
  } catch (error) {
    client.close();
    // A companion that is shutting down counts as not running.
    if (error instanceof SandporchError && error.code === 'disconnected') return undefined;
    throw error;
  }
}

/** A connection with no handshake. That is enough to stop a companion of any version. */
export async function dial(home: Home, open: OpenSocket = openWebSocket): Promise<Client | undefined> {
  try {
    return new Peer(await open(home.socket, HANDSHAKE_MS), { side: 'dialer', remoteName: 'the companion' });
  } catch (error) {
    if (NOT_RUNNING.includes(errnoOf(error) ?? '')) return undefined;
    const message = `Cannot reach the companion at ${home.socket}: ${messageOf(error)}. See ${home.logFile}.`;
    throw new SandporchError('setup', message);
  }
}

function currentFolder(): string | undefined {
  try {
    return process.cwd();
  } catch {
    // The folder has been deleted.
    return undefined;
  }
}
