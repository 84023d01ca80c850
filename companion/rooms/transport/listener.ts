import { SandporchError } from '../../protocol/errors';
import { LIMITS } from '../../protocol/limits';
import { TokenBucket } from '../token-bucket';
import { Backoff } from './backoff';
import {
  Ciphers,
  fingerprintOf,
  isSame,
  type Libraries,
  loadLibraries,
  loginPassword,
  newSecret,
  NO_STRETCHING,
} from './ciphers';
import { Hello, idOf, knockOf, type Refusal, refusalProof } from './handshake';
import { fieldsOf, type FromHost, roomIdOf } from '../relay/messages';
import { type RelayAddress, RelaySocket } from './relay-socket';
import { Wire } from './encrypted-socket';

/** One way in: an invitation, or a member's own secret. */
export interface Pass {
  secret: string;
  password?: string;
  /** Why it no longer lets anybody in. */
  refusal(): Refusal | undefined;
  /** Takes a guest who has proved to hold it. */
  admit(wire: Wire, hello: Hello): void;
}

interface Known {
  pass: Pass;
  record: string;
  logins: TokenBucket;
}

const BEAT_MS = 3000;
const MISSED_BEATS = 4;
const LOGINS_PER_SECOND = 2;

/** The host's end at the relay. It stays there through outages, and lets in those who hold a pass. */
export class Door {
  readonly room: string;
  readonly fingerprint: string;
  private readonly hostKey = newSecret();
  private readonly setup: string;
  private readonly passes = new Map<string, Known>();
  private readonly guesses = new TokenBucket(LIMITS.passwordGuesses, 1 / LIMITS.passwordGuessSeconds);
  private readonly backoff = new Backoff();
  private passwordTurn: Promise<unknown> = Promise.resolve();
  private socket?: RelaySocket;
  private isClosed = false;

  /** Rejects if the relay cannot be reached now. */
  static async open(relay: RelayAddress): Promise<Door> {
    const door = new Door(relay, await loadLibraries());
    void door.stay(await door.register());
    return door;
  }

  private constructor(
    readonly relay: RelayAddress,
    private readonly libraries: Libraries,
  ) {
    const { server } = libraries.opaque;
    this.setup = server.createSetup();
    this.fingerprint = fingerprintOf(server.getPublicKey(this.setup));
    this.room = roomIdOf(this.hostKey);
  }

  /** The host knows the whole password, so it plays both parts of OPAQUE's registration. */
  add(pass: Pass): void {
    const id = idOf(pass.secret);
    if (this.passes.has(id)) throw new SandporchError('conflict', 'That secret is in use. Join again.');
    this.prune();
    const { client, server } = this.libraries.opaque;
    const password = loginPassword(pass.secret, pass.password);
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
    this.passes.set(id, { pass, record, logins: new TokenBucket(LIMITS.roomMembers, LOGINS_PER_SECOND) });
  }

  close(): void {
    this.isClosed = true;
    this.backoff.reset();
    this.socket?.close();
  }

  /** Spent passes are kept for a while, so that their holders can be told why. */
  private prune(): void {
    const spent = [...this.passes].filter(([, { pass }]) => pass.refusal());
    for (const [id] of spent.slice(0, -LIMITS.roomInvitations)) this.passes.delete(id);
  }

  private async register(): Promise<RelaySocket> {
    const socket = (this.socket = new RelaySocket(this.relay, { host: this.hostKey }));
    if (fieldsOf(await socket.next()).ready === true) return socket;
    socket.close();
    throw new SandporchError('network', `${this.relay.url} is not a Sandporch relay. Check the address.`);
  }

  private async stay(first: RelaySocket): Promise<void> {
    for (let socket: RelaySocket | undefined = first; !this.isClosed;) {
      if (socket) await this.attend(socket);
      await this.backoff.wait();
      socket = this.isClosed ? undefined : await this.register().catch(() => undefined);
    }
  }

  private async attend(socket: RelaySocket): Promise<void> {
    let missed = 0;
    const beat = setInterval(() => {
      if (++missed > MISSED_BEATS) return socket.destroy('it went silent');
      socket.ping(() => {
        missed = 0;
        this.backoff.reset();
      });
    }, BEAT_MS);
    socket.listen((message) => {
      const { ring, knock } = fieldsOf(message);
      if (typeof ring !== 'string' || typeof knock !== 'string') return socket.destroy('it sent a malformed frame');
      this.answer(ring, knock, (proof) => socket.send(JSON.stringify({ refuse: ring, proof } satisfies FromHost)));
    });
    await socket.ended;
    clearInterval(beat);
  }

  /** A stranger's knock costs one look-up, and at most one MAC. */
  private answer(ticket: string, knock: string, sendRefusal: (proof: string) => void): void {
    const [id = '', request = ''] = knock.split('.');
    const known = this.passes.get(id);
    if (!known || !isSame(knockOf(known.pass.secret, request), knock)) return sendRefusal('');
    const { pass } = known;
    const refuse = (refusal: Refusal): void => sendRefusal(refusalProof(pass.secret, request, refusal));
    const refusal = pass.refusal() ?? (known.logins.take() ? undefined : 'busy');
    if (refusal) return refuse(refusal);
    if (pass.password === undefined) return void this.logIn(ticket, known, request);
    // A guesser learns the answer before the host does, so each try is paid for first and refunded if it was right.
    this.passwordTurn = this.passwordTurn.then(async () => {
      if (!this.guesses.take()) refuse('guesses');
      else if (await this.logIn(ticket, known, request)) this.guesses.giveBack();
    });
  }

  private async logIn(ticket: string, { pass, record }: Known, startLoginRequest: string): Promise<boolean> {
    if (this.isClosed) return false;
    const { opaque, sodium } = this.libraries;
    const socket = new RelaySocket(this.relay, { answer: ticket });
    try {
      const { serverLoginState, loginResponse } = opaque.server.startLogin({
        ...{ serverSetup: this.setup, userIdentifier: idOf(pass.secret) },
        ...{ registrationRecord: record, startLoginRequest },
      });
      socket.send(Buffer.from(loginResponse, 'base64url'));
      const finishLoginRequest = (await socket.next()).toString('base64url');
      const { sessionKey } = opaque.server.finishLogin({ serverLoginState, finishLoginRequest });
      const wire = await Wire.over(socket, new Ciphers(sodium, sessionKey, 'host'));
      pass.admit(wire, await wire.nextJson(Hello));
      return true;
    } catch {
      socket.destroy('the log-in failed');
      return false;
    }
  }
}
