import type { AddressInfo, Socket, TcpSocketConnectOpts } from 'node:net';

/** `http.Agent` adds `_agentKey`. */
type Options = TcpSocketConnectOpts & { path?: string; _agentKey?: string };
type Connect = (this: Socket, ...args: unknown[]) => Socket;

/**
 * Node ignores the proxy variables, so this function's text is preloaded into every Node program in the sandbox. It
 * can use nothing outside itself, and no syntax that a project's old Node would lack.
 * It works on sockets, which `fetch`, `http`, `http2` and every library's own agent share.
 */
export function connectThroughProxy(load: NodeJS.Require, isolated: boolean): void {
  const proxyUrl = process.env.HTTPS_PROXY;
  if (!proxyUrl) return;
  const net = load('net') as typeof import('node:net');
  // A test's mock may replace these later, and must not see the proxy's own traffic.
  const { Socket, Server } = net;
  const connectDirectly = Socket.prototype.connect as Connect;
  const direct = (host: string, port: number): Socket =>
    connectDirectly.call(new Socket({ allowHalfOpen: true }), { host, port, noDelay: true });

  // In host mode a database client may need a direct connection, so only HTTP goes through the proxy.
  let fetchIsConnecting = false;
  if (!isolated && 'fetch' in globalThis) {
    const channels = load('diagnostics_channel') as typeof import('node:diagnostics_channel');
    channels.subscribe('undici:client:beforeConnect', () => {
      fetchIsConnecting = true;
      process.nextTick(() => (fetchIsConnecting = false));
    });
  }

  function needsProxy({ host, port, path, lookup, localAddress, _agentKey }: Options): boolean {
    if (!isolated && !fetchIsConnecting && !_agentKey) return false;
    // Leave invalid arguments to Node's own errors, and leave a program that does its own routing alone.
    if (
      typeof host !== 'string' ||
      !/^[\w.:-]+$/.test(host) ||
      !(port > 0 && port < 65_536) ||
      path ||
      lookup ||
      localAddress
    )
      return false;
    const names = (process.env.NO_PROXY || '').split(',').map((name) => name.trim().replace(/^\./, ''));
    const own = [...names, new URL(proxyUrl as string).hostname, '::', '::ffff:127.0.0.1'];
    return !own.some((name) => name === '*' || `.${host.toLowerCase()}`.endsWith(`.${name}`));
  }

  function reached(socket: Socket): Promise<Socket> {
    return new Promise((resolve, reject) => socket.once('connect', () => resolve(socket)).on('error', reject));
  }

  async function tunnel(host: string, port: number, owner: Socket): Promise<Socket> {
    const { hostname, port: proxyPort, username, password } = new URL(proxyUrl as string);
    const authority = `${host.includes(':') ? `[${host}]` : host}:${port}`;
    const login = Buffer.from(decodeURIComponent(`${username}:${password}`)).toString('base64');
    const stream = direct(hostname, Number(proxyPort));
    const giveUp = (): void => void stream.destroy();
    owner.once('close', giveUp);
    stream.write(`CONNECT ${authority} HTTP/1.1\r\nHost: ${authority}\r\n`);
    stream.write(username ? `Proxy-Authorization: Basic ${login}\r\n\r\n` : '\r\n');
    const status = await readHead(stream);
    owner.off('close', giveUp);
    if (status.startsWith('200')) return stream;
    stream.destroy();
    // Use the error codes that a program expects for an unreachable host.
    throw Object.assign(new Error(status), { code: net.isIP(host) ? 'ECONNREFUSED' : 'ENOTFOUND', hostname: host });
  }

  /** Gives the status and its phrase, and leaves what follows the head in the stream. */
  function readHead(stream: Socket): Promise<string> {
    return new Promise((resolve, reject) => {
      let text = '';
      const onData = (chunk: Buffer): void => {
        const end = (text += chunk.toString('latin1')).indexOf('\r\n\r\n');
        if (end < 0) return;
        stream.pause().off('data', onData);
        stream.unshift(Buffer.from(text.slice(end + 4), 'latin1'));
        resolve(text.slice(text.indexOf(' ') + 1, text.indexOf('\r\n')));
      };
      stream.on('data', onData).on('error', reject);
      stream.once('end', () => resolve("Sandporch's proxy closed the connection"));
    });
  }

  /** A TLS socket cannot send a CONNECT first, so it is connected to a single-use local port that feeds the tunnel. */
  function join(socket: Socket, onward: Socket): void {
    const relay = new Server({ allowHalfOpen: true, noDelay: true }, (near) => {
      if (near.remotePort !== socket.localPort) return void near.destroy();
      relay.close();
      const reset = (): void => void (near.resetAndDestroy || near.destroy).call(near);
      if (onward.destroyed) return reset();
      near.on('error', () => onward.destroy());
      onward.on('error', reset);
      // Only the program's own socket should keep it alive.
      near.unref().pipe(onward.unref()).pipe(near);
    });
    const giveUp = (): void => void (relay.listening && (relay.close(), onward.destroy()));
    socket.once('close', giveUp);
    relay.on('error', (error) => (onward.destroy(), socket.destroy(error)));
    relay.listen({ host: '127.0.0.1', port: 0, exclusive: true }, () => {
      if (socket.destroyed) return giveUp();
      connectDirectly.call(socket, { host: '127.0.0.1', port: (relay.address() as AddressInfo).port });
    });
  }

  Socket.prototype.connect = function (this: Socket, ...args: unknown[]) {
    // `net.connect` passes its arguments as one list.
    const given: unknown[] = Array.isArray(args[0]) ? args[0] : args;
    const [first, second] = given;
    const options = (typeof first === 'object' ? first : { port: first, host: second }) as Options | null;
    if (!options || !needsProxy(options)) return connectDirectly.apply(this, args);
    const { host, port } = options as Required<Options>;
    // A closed socket may be connected again.
    if (this.destroyed) (this as Socket & { _undestroy(): void })._undestroy();
    const onConnect = given.find((one) => typeof one === 'function');
    if (onConnect) this.once('connect', onConnect as () => void);
    // Writes wait while this is set. `_host` is what TLS checks the certificate against, if nothing else names one.
    Object.assign(this, { connecting: true, _host: host });
    const throughProxy = (): Promise<Socket> => tunnel(host, port, this);
    // The rest of 127/8 may hold a server of the sandbox's own.
    (/^127\.[\d.]+$/.test(host) ? reached(direct(host, port)).catch(throughProxy) : throughProxy()).then(
      (onward) => join(this, onward),
      (error: Error) => this.destroy(error),
    );
    return this;
  } as Connect;
}
