import pLimit from 'p-limit';
import { SandporchError } from '../../protocol/errors';
import { LIMITS } from '../../protocol/limits';
import { TokenBucket } from '../token-bucket';
import { Backoff } from './backoff';
import {
  Ciphers,
  fingerprintOf,
  constantTimeEqual,
  type Libraries,
  loadLibraries,
  loginPassword,
  newSecret,
  NO_STRETCHING,
} from './ciphers';
import { Hello, idOf, joinRequestOf, type Refusal, refusalProof } from './handshake';
import { fieldsOf, type FromOwner, roomIdOf } from '../relay/messages';
import { type RelayAddress, RelaySocket } from './relay-socket';
import { EncryptedSocket } from './encrypted-socket';

/** One way in: an invitation, or a member's own secret. */
export interface Credential {
  secret: string;
  password?: string;
  /** Why it no longer lets anybody in. */
  refusal(): Refusal | undefined;
  /** Takes a member who has proved that they hold it. */
  admit(connection: EncryptedSocket, hello: Hello): void;
}

interface Registration {
  credential: Credential;
  record: string;
  logins: TokenBucket;
}

const HEARTBEAT_MS = 3000;
const MISSED_HEARTBEATS = 4;
const LOGINS_PER_SECOND = 2;

/** The owner's end at the relay. It registers again after outages, and admits those who hold a credential. */
export class RoomListener {
  readonly room: string;
  readonly fingerprint: string;
  onConnectionChange: (connected: boolean) => void = () => undefined;
  private readonly ownerKey = newSecret();
  private readonly setup: string;
  private readonly credentials = new Map<string, Registration>();
  private readonly guesses = new TokenBucket(LIMITS.passwordGuesses, 1 / LIMITS.passwordGuessSeconds);
  private readonly backoff = new Backoff();
  private readonly passwordLock = pLimit(1);
  private socket?: RelaySocket;
  private isClosed = false;

  /** Rejects if the relay cannot be reached now. */
  static async open(relay: RelayAddress): Promise<RoomListener> {
    const listener = new RoomListener(relay, await loadLibraries());
    void listener.stayRegistered(await listener.register());
    return listener;
  }

  private constructor(
    readonly relay: RelayAddress,
    private readonly libraries: Libraries,
  ) {
    const { server } = libraries.opaque;
    this.setup = server.createSetup();
    this.fingerprint = fingerprintOf(server.getPublicKey(this.setup));
    this.room = roomIdOf(this.ownerKey);
  }

  /** The owner knows the whole password, so it plays both parts of OPAQUE's registration. */
  add(credential: Credential): void {
    const id = idOf(credential.secret);
    if (this.credentials.has(id)) throw new SandporchError('conflict', 'That secret is in use. Join again.');
    this.prune();
    const { client, server } = this.libraries.opaque;
    const password = loginPassword(credential.secret, credential.password);
    const { clientRegistrationState, registrationRequest } = client.startRegistration({ password });
    const response = server.createRegistrationResponse({
      serverSetup: this.setup,
      userIdentifier: id,
      registrationRequest,
    });
    const { registrationRecord: record } = client.finishRegistration({
      ...{ ...response, clientRegistrationState, password },
      keyStretching: NO_STRETCHING,
    });
    this.credentials.set(id, { credential, record, logins: new TokenBucket(LIMITS.roomMembers, LOGINS_PER_SECOND) });
  }

  close(): void {
    this.isClosed = true;
    this.backoff.reset();
    this.socket?.close();
  }

  /** Spent credentials are kept for a while, so that their holders can be told why. */
  private prune(): void {
    const spent = [...this.credentials].filter(([, { credential }]) => credential.refusal());
    for (const [id] of spent.slice(0, -LIMITS.roomInvitations)) this.credentials.delete(id);
  }

  private async register(): Promise<RelaySocket> {
    const socket = (this.socket = new RelaySocket(this.relay, { host: this.ownerKey }));
    if (fieldsOf(await socket.next()).ready === true) return socket;
    socket.close();
    throw new SandporchError('network', `${this.relay.url} is not a Sandporch relay. Check the address.`);
  }

  private async stayRegistered(first: RelaySocket): Promise<void> {
    for (let socket: RelaySocket | undefined = first; !this.isClosed;) {
      if (socket) {
        if (socket !== first) this.onConnectionChange(true);
        await this.serve(socket);
        if (!this.isClosed) this.onConnectionChange(false);
      }
      await this.backoff.wait();
      socket = this.isClosed ? undefined : await this.register().catch(() => undefined);
    }
  }

  private async serve(socket: RelaySocket): Promise<void> {
    let missed = 0;
    const heartbeat = setInterval(() => {
      if (++missed > MISSED_HEARTBEATS) return socket.destroy('it went silent');
      socket.ping(() => {
        missed = 0;
        this.backoff.reset();
      });
    }, HEARTBEAT_MS);
    socket.listen((message) => {
      const { ring, knock } = fieldsOf(message);
      if (typeof ring !== 'string' || typeof knock !== 'string') return socket.destroy('it sent a malformed frame');
      this.answer(ring, knock, (proof) => socket.send(JSON.stringify({ refuse: ring, proof } satisfies FromOwner)));
    });
    await socket.ended;
    clearInterval(heartbeat);
  }

  /** A stranger's request costs one look-up, and at most one MAC. */
  private answer(ticket: string, knock: string, sendRefusal: (proof: string) => void): void {
    const [id = '', request = ''] = knock.split('.');
    const known = this.credentials.get(id);
    if (!known || !constantTimeEqual(joinRequestOf(known.credential.secret, request), knock)) return sendRefusal('');
    const { credential } = known;
    const refuse = (refusal: Refusal): void => sendRefusal(refusalProof(credential.secret, request, refusal));
    const refusal = credential.refusal() ?? (known.logins.take() ? undefined : 'busy');
    if (refusal) return refuse(refusal);
    if (credential.password === undefined) return void this.logIn(ticket, known, request);
    // A guesser learns the answer before the owner does, so each try is paid for first and refunded if it was right.
    void this.passwordLock(async () => {
      if (!this.guesses.take()) refuse('guesses');
      else if (await this.logIn(ticket, known, request)) this.guesses.giveBack();
    });
  }

  private async logIn(
    ticket: string,
    { credential, record }: Registration,
    startLoginRequest: string,
  ): Promise<boolean> {
    if (this.isClosed) return false;
    const { opaque, sodium } = this.libraries;
    const socket = new RelaySocket(this.relay, { answer: ticket });
    try {
      const { serverLoginState, loginResponse } = opaque.server.startLogin({
        ...{ serverSetup: this.setup, userIdentifier: idOf(credential.secret) },
        ...{ registrationRecord: record, startLoginRequest },
      });
      socket.send(Buffer.from(loginResponse, 'base64url'));
      const finishLoginRequest = (await socket.next()).toString('base64url');
      const { sessionKey } = opaque.server.finishLogin({ serverLoginState, finishLoginRequest });
      const connection = await EncryptedSocket.over(socket, new Ciphers(sodium, sessionKey, 'owner'));
      credential.admit(connection, await connection.nextJson(Hello));
      return true;
    } catch {
      socket.destroy('the log-in failed');
      return false;
    }
  }
}
