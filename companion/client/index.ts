import { withoutOwnNodeEnv } from '../protocol/own-node';
import type { Environment } from '../protocol/shapes';

export { type Client, connect, connectIfRunning, type Connection, dial } from './connect';
export { follow } from './follow';
export { type Home, openHome } from './home';

/** This process's environment, as the protocol takes it. */
export function callerEnvironment(): Environment {
  return withoutOwnNodeEnv(process.env);
}
export { withProgress } from './progress';
