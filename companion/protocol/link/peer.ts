import {
  createJSONRPCErrorResponse,
  createJSONRPCNotification,
  createJSONRPCRequest,
  createJSONRPCSuccessResponse,
  isJSONRPCID,
  isJSONRPCRequest,
  isJSONRPCResponse,
  JSONRPCClient,
  JSONRPCErrorCode,
  type JSONRPCErrorResponse,
  type JSONRPCID,
  type JSONRPCRequest,
  type JSONRPCResponse,
  JSONRPCServer,
} from 'json-rpc-2.0';
import { ERROR_CODES, type ErrorCode, SandporchError, toFailure } from '../errors';
import { LIMITS } from '../limits';
import { Channel, CHANNEL_HEADER_BYTES, channelFrame, Frame } from './channel';
import { type Dispatch, dispatchTo, type MethodTable, type Params, type Result } from './methods';
import type { Transport } from './transport';

const CANCEL = '$/cancel';
/** A cancelled call is given this long to clean up and answer. */
const CANCEL_GRACE_MS = 700;
const APPLICATION_ERROR = -32000;
const RPC_CODES: Partial<Record<ErrorCode, number>> = {
  'unknown-method': JSONRPCErrorCode.MethodNotFound,
  'invalid-arguments': JSONRPCErrorCode.InvalidParams,
};

export interface PeerOptions {
  /** Keeps the two ends' channel ids apart. */
  side: 'dialer' | 'listener';
  /** The other end, as error messages name it: "the sandbox". */
  remoteName: string;
}

/** One end of a link. The json-rpc-2.0 package runs the calls; this adds types, cancellation and byte channels. */
export class Peer<Remote extends MethodTable> {
  /** Resolves with the reason once the link is gone. */
  readonly closed: Promise<string>;
  private announceClosed!: (reason: string) => void;
  private lost?: SandporchError;
  private dispatch: Dispatch = dispatchTo({});
  /** It is handed each request's text too, which has passed the size limit by then. */
  private readonly client = new JSONRPCClient<string>((_request, text) => this.send(text));
  private readonly server = new JSONRPCServer({ errorListener: () => undefined });
  private readonly serving = new Map<JSONRPCID, AbortController>();
  private readonly lifetime = new AbortController();
  private readonly channels = new Map<number, Channel>();
  private lastRequestId = 0;
  private lastChannelId: number;

  constructor(
    private readonly transport: Transport,
    private readonly options: PeerOptions,
  ) {
    this.lastChannelId = options.side === 'dialer' ? -1 : 0;
    this.closed = new Promise((resolve) => (this.announceClosed = resolve));
    this.server.mapErrorToJSONRPCErrorResponse = errorResponse;
    this.server.addMethod(CANCEL, (params?: { id?: JSONRPCID }) => this.serving.get(params?.id ?? null)?.abort());
    // Every other method goes to `dispatch`, which has the table of them.
    this.server.handleMethodNotFound = (request) => this.answer(request);
    transport.listen({
      message: (data) => {
        if (this.lost) return;
        if (typeof data === 'string') this.receiveText(data);
        else if (!this.receiveFrame(data)) this.close('it sent a malformed frame');
      },
      closed: (reason) => this.close(reason),
    });
  }

  get isOpen(): boolean {
    return !this.lost;
  }

  serve(dispatch: Dispatch): void {
    this.dispatch = dispatch;
  }

  /** On `signal`, the other side is asked to stop, and its answer (often an error) is still awaited for a moment. */
  async request<M extends keyof Remote & string>(
    method: M,
    params: Params<Remote, M>,
    signal?: AbortSignal,
  ): Promise<Result<Remote, M>> {
    if (this.lost) throw this.lost;
    if (signal?.aborted) throw cancelled();
    const id = ++this.lastRequestId;
    const request = createJSONRPCRequest(id, method, params);
    const response = this.client.requestAdvanced(request, encode(request));
    let grace: NodeJS.Timeout | undefined;
    const cancel = (): void => {
      this.send(encode(createJSONRPCNotification(CANCEL, { id })));
      grace = setTimeout(() => this.client.receive(errorResponse(id, cancelled())), CANCEL_GRACE_MS);
    };
    signal?.addEventListener('abort', cancel, { once: true });
    const { result, error } = await response;
    clearTimeout(grace);
    signal?.removeEventListener('abort', cancel);
    if (error) throw (!error.data && this.lost) || errorFrom(error);
    return result as Result<Remote, M>;
  }

  /** Calls a method without waiting for, or getting, an answer. */
  notify<M extends keyof Remote & string>(method: M, params: Params<Remote, M>): void {
    this.send(encode(createJSONRPCNotification(method, params)));
  }

  /** Name its `id` in a request, whose handler accepts it. Destroy it if that request fails. */
  openChannel(): Channel {
    return this.addChannel((this.lastChannelId += 2), 'opener');
  }

  close(reason = 'the connection was closed'): void {
    if (this.lost) return;
    this.lost = new SandporchError('disconnected', `Lost ${this.options.remoteName}: ${reason}.`);
    this.transport.close();
    this.lifetime.abort(this.lost);
    this.client.rejectAllPendingRequests(this.lost.message);
    for (const call of this.serving.values()) call.abort(this.lost);
    for (const channel of [...this.channels.values()]) channel.abandon();
    this.announceClosed(reason);
  }

  private acceptChannel(id: number): Channel {
    const theirs =
      Number.isInteger(id) && id > 0 && id < 2 ** 32 && id % 2 === (this.options.side === 'dialer' ? 0 : 1);
    if (!theirs || this.channels.has(id)) throw new SandporchError('invalid-arguments', `Channel ${id} is not free.`);
    return this.addChannel(id, 'acceptor');
  }

  private addChannel(id: number, role: 'opener' | 'acceptor'): Channel {
    if (this.lost) throw this.lost;
    if (this.channels.size >= LIMITS.channelsPerLink) {
      throw new SandporchError('too-large', `${LIMITS.channelsPerLink} streams are open already. Close some first.`);
    }
    const channel = new Channel(
      id,
      role,
      (type, body) => this.sendFrame(type, id, body),
      () => this.channels.delete(id),
    );
    this.channels.set(id, channel);
    return channel;
  }

  private receiveFrame(frame: Buffer): boolean {
    if (frame.length < CHANNEL_HEADER_BYTES) return false;
    const type = frame.readUInt8(0);
    const id = frame.readUInt32BE(1);
    const channel = this.channels.get(id);
    if (channel) return channel.receive(type, frame.subarray(CHANNEL_HEADER_BYTES));
    // A channel that we dropped before the other side accepted it would otherwise wait for ever.
    if (type === Frame.credit) this.send(channelFrame(Frame.reset, id));
    return type <= Frame.reset;
  }

  private receiveText(text: string): void {
    let message: unknown;
    try {
      message = JSON.parse(text);
    } catch {
      return this.refuse(JSONRPCErrorCode.ParseError, 'That message is not JSON. Send one JSON-RPC 2.0 request.');
    }
    if (typeof message === 'object' && message !== null) {
      if (isJSONRPCResponse(message)) return this.client.receive(message);
      if (isJSONRPCRequest(message) && typeof message.method === 'string' && isJSONRPCID(message.id ?? null))
        return void this.server.receive(message).then((response) => response && this.reply(response));
    }
    this.refuse(
      JSONRPCErrorCode.InvalidRequest,
      'That is not a JSON-RPC 2.0 request. It needs "jsonrpc" and "method".',
    );
  }

  private async answer({ id, method, params }: JSONRPCRequest): Promise<JSONRPCResponse | null> {
    const controller = id === undefined ? this.lifetime : new AbortController();
    if (id !== undefined) this.serving.set(id, controller);
    try {
      const call = { signal: controller.signal, acceptChannel: (channel: number) => this.acceptChannel(channel) };
      const result = await this.dispatch(method, params, call);
      return id === undefined ? null : createJSONRPCSuccessResponse(id, result ?? null);
    } finally {
      if (id !== undefined) this.serving.delete(id);
    }
  }

  private reply(response: JSONRPCResponse): void {
    try {
      this.send(encode(response));
    } catch (error) {
      this.send(JSON.stringify(errorResponse(response.id, error)));
    }
  }

  private refuse(code: number, message: string): void {
    this.send(encode(createJSONRPCErrorResponse(null, code, message, { code: 'usage' })));
  }

  private sendFrame(type: number, id: number, body?: Buffer): void {
    if (body && body.length >= Buffer.poolSize && this.transport.sendParts && !this.lost)
      this.transport.sendParts(channelFrame(type, id), body);
    else this.send(channelFrame(type, id, body));
  }

  private send(data: string | Buffer): void {
    if (!this.lost) this.transport.send(data);
  }
}

function encode(message: object): string {
  const text = JSON.stringify(message);
  if (text.length > LIMITS.messageBytes / 3 && Buffer.byteLength(text) > LIMITS.messageBytes) {
    throw new SandporchError(
      'too-large',
      `One message holds at most ${LIMITS.messageBytes >> 20} MB. Send less at once.`,
    );
  }
  return text;
}

function cancelled(): SandporchError {
  return new SandporchError('cancelled', 'Cancelled.');
}

function errorResponse(id: JSONRPCID, error: unknown): JSONRPCErrorResponse {
  const { code, message } = toFailure(error);
  return createJSONRPCErrorResponse(id, RPC_CODES[code] ?? APPLICATION_ERROR, message, { code });
}

function errorFrom(error: { message?: unknown; data?: { code?: unknown } }): SandporchError {
  const code = ERROR_CODES.find((known) => known === error.data?.code) ?? 'failed';
  return new SandporchError(code, typeof error.message === 'string' ? error.message.slice(0, 65_536) : 'It failed.');
}
