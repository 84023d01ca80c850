import type { Environment } from '../protocol/shapes';
import type { Session } from './session';

/** Proves a session's files again. One that has ended is opened for that, and closed again. */
export async function proveAgain(
  session: Session,
  env: Environment,
  signal: AbortSignal,
  { isAsIs = false } = {},
): Promise<void> {
  const wasOpen = Boolean(session.ifOpen);
  if (!wasOpen) await session.resume(env);
  try {
    await session.open.proveAgain(signal, { isAsIs });
  } finally {
    if (!wasOpen && !session.ifOpen?.isAgentWorking) await session.close('finished');
  }
}
