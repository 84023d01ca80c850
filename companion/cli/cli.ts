import type { Client } from '../client';
import { type Home, openHome } from '../client/home';
import { type ErrorCode, toFailure } from '../protocol/errors';
import type { Params, Result } from '../protocol/link/methods';
import type { Methods } from '../protocol/methods';
import { printable } from '../protocol/report-text';
import { Output } from './output';
import { styleFor } from './view/style';

const WRONG_USE_CODES: ErrorCode[] = ['usage', 'setup', 'version', 'unknown-verb', 'invalid-arguments'];

/** What every command works with: the companion, and the user's terminal or pipes. */
export class Cli {
  readonly out = new Output();
  private connected?: Client;

  constructor(private readonly connect: (home: Home) => Promise<Client>) {}

  get home(): Home {
    return openHome(process.env);
  }

  /** Starts the companion if none runs, also after the last one was lost. */
  async client(): Promise<Client> {
    if (!this.connected?.isOpen) this.connected = await this.connect(this.home);
    return this.connected;
  }

  async request<M extends keyof Methods>(method: M, params: Params<Methods, M>): Promise<Result<Methods, M>> {
    return (await this.client()).request(method, params);
  }

  /** Does the work of a command line and ends the process. Every failure becomes a message and an exit status. */
  async runAndExit(line: readonly string[], work: () => Promise<void>): Promise<never> {
    const { out } = this;
    // The parser sets this again. It is set here so that a parse error is printed as JSON too.
    out.json = line.slice(0, line.includes('--') ? line.indexOf('--') : undefined).includes('--json');
    try {
      await work();
    } catch (error) {
      const failure = toFailure(error);
      process.exitCode = WRONG_USE_CODES.includes(failure.code) ? 2 : 1;
      if (out.json) out.result({ error: failure });
      else out.stderr.write(`${styleFor(2).bad('error:')} ${printable(failure.message)}\n`);
    }
    await out.flush();
    // Exiting closes the connection, which is faster than the WebSocket's closing handshake.
    process.exit();
  }
}
