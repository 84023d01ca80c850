import { SandporchError } from '../../protocol/errors';
import type { Invitation } from '../../protocol/invitation';
import { Ciphers, fingerprintOf, constantTimeEqual, loadLibraries, loginPassword, NO_STRETCHING } from './ciphers';
import { describeRefusal, joinRequestOf, type Refusal, refusalIn } from './handshake';
import { Close } from '../relay/messages';
import { type RelayAddress, RelaySocket } from './relay-socket';
import { EncryptedSocket } from './encrypted-socket';

export interface Credentials extends Pick<Invitation, 'room' | 'host' | 'secret'> {
  password?: string;
}

/** A refusal that is proved to be the owner's own. */
export class Refused extends SandporchError {
  constructor(readonly refusal: Refusal) {
    super('refused', describeRefusal(refusal));
  }
}

/** The member's part of the handshake, as far as an encrypted connection to the owner that the invitation names. */
export async function logIn(relay: RelayAddress, credentials: Credentials): Promise<EncryptedSocket> {
  const { opaque, sodium } = await loadLibraries();
  const { room, host, secret } = credentials;
  const password = loginPassword(secret, credentials.password);
  const { clientLoginState, startLoginRequest: request } = opaque.client.startLogin({ password });
  const socket = new RelaySocket(relay, { room, knock: joinRequestOf(secret, request) });
  try {
    const response = await socket.next().catch(async (error: unknown) => {
      const { code, text } = await socket.ended;
      if (code !== Close.refused) throw error;
      const refusal = refusalIn(text, secret, request);
      throw refusal
        ? new Refused(refusal)
        : new SandporchError('refused', 'The room does not know this invitation. Copy it again, or ask for a new one.');
    });
    const loginResponse = response.toString('base64url');
    const login = unlessMalformed(() =>
      opaque.client.finishLogin({ clientLoginState, loginResponse, password, keyStretching: NO_STRETCHING }),
    );
    if (!login && credentials.password !== undefined) {
      throw new SandporchError('refused', 'The password is wrong. Ask the owner for it, and try again.');
    }
    // Another holder of the invitation knows the password too, but not the owner's key.
    if (!login || !constantTimeEqual(host, fingerprintOf(login.serverStaticPublicKey))) {
      throw new SandporchError(
        'refused',
        'Whoever answered is not the owner who made this invitation. Copy it again; if it is whole, distrust the relay.',
      );
    }
    socket.send(Buffer.from(login.finishLoginRequest, 'base64url'));
    return await EncryptedSocket.over(socket, new Ciphers(sodium, login.sessionKey, 'member'));
  } catch (error) {
    socket.close();
    throw error;
  }
}

function unlessMalformed<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
