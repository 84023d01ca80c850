import { realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, relative, resolve } from 'node:path';
import { HOW_TO_WORK } from '../../protocol/capabilities';
import { messageOf, SandporchError, toFailure } from '../../protocol/errors';
import type { SessionStatus, VerbInfo } from '../../protocol/methods/session';
import type { Options } from '../../protocol/options';
import { reportAsMarkdown } from '../../protocol/report-text';
import { isHostMode } from '../../protocol/sandboxes';
import type { Cli } from '../cli';
import { AgentCalls } from './agent-calls';
import { Starts } from './starts';
import { newsOf, type Toolbox } from './toolbox';
import type { Arguments, ToolResult } from './types';

const SESSION = { session: { type: 'string', description: 'Its id or name' } };

const OWN_TOOLS: VerbInfo[] = [
  {
    name: 'start_session',
    description: 'Open a sandbox on a copy of the project, with its own branch. The other tools take its id.',
    parameters: {
      properties: {
        name: { type: 'string', description: 'For the session and its branch' },
        dir: { type: 'string', description: 'A folder in the project. Default: its top' },
      },
      additionalProperties: false,
    },
  },
  {
    name: 'list_sessions',
    description: "List this project's sessions.",
    parameters: { properties: {} },
    readOnly: true,
  },
  {
    name: 'stop_session',
    description: 'Commit the work to its branch, close the session and get its report.',
    parameters: { properties: SESSION, required: ['session'] },
  },
];

/**
 * Every session of one folder. What a session may reach and how it is checked are the user's to say, in the settings
 * and on the server's command line, so no tool has an argument for either.
 */
export class ProjectToolbox implements Toolbox {
  readonly instructions: string;
  private readonly folder: string;
  private readonly starts: Starts;
  private readonly calls: AgentCalls;
  /** The ids that have been found to be within reach. */
  private readonly reachable = new Set<string>();

  constructor(
    private readonly cli: Cli,
    folder: string,
    options: Options,
  ) {
    this.starts = new Starts(cli, options);
    this.calls = new AgentCalls(cli);
    this.folder = realFolder(folder);
    this.instructions =
      `Sandporch lets you work on a copy of ${this.folder} in a sandbox, and checks the result. ` +
      `Call start_session first, and stop_session last.\n${HOW_TO_WORK}`;
  }

  async list(): Promise<VerbInfo[]> {
    const verbs = (await this.cli.request('verb.list', {})).map((verb) => {
      const { properties, required = [] } = verb.parameters as { properties?: object; required?: string[] };
      const parameters = { properties: { ...SESSION, ...properties }, required: ['session', ...required] };
      return { ...verb, parameters: { ...verb.parameters, ...parameters } };
    });
    return [...OWN_TOOLS, ...verbs];
  }

  async call(name: string, args: Arguments, signal: AbortSignal): Promise<ToolResult> {
    if (name === 'start_session') return this.start(withoutBlanks(args), signal);
    if (name === 'list_sessions') return { text: JSON.stringify(await this.sessions()) };
    const { session: wanted, ...rest } = args;
    const session = await this.reach(wanted);
    if (name === 'stop_session') return { text: reportAsMarkdown(await this.cli.request('session.stop', { session })) };
    const notes = await this.starts.untilReady(session, signal);
    const withNotes = (text: string): string => [...notes, text].join('\n\n');
    const result = await this.calls.call(session, name, rest, signal).catch((error: unknown) => {
      throw new SandporchError(toFailure(error).code, withNotes(messageOf(error)));
    });
    return { ...result, text: withNotes(result.text) };
  }

  close(): Promise<void> {
    return this.starts.removeUnclaimed();
  }

  async *news({ session }: Arguments, signal: AbortSignal): AsyncGenerator<string> {
    yield* newsOf(this.cli, await this.reach(session), signal);
  }

  private async start({ name, dir = '.', ...others }: Arguments, signal: AbortSignal): Promise<ToolResult> {
    if (typeof dir !== 'string' || !['string', 'undefined'].includes(typeof name) || Object.keys(others).length > 0) {
      throw new SandporchError(
        'invalid-arguments',
        'start_session takes only the texts name and dir. Hosts, the sandbox and checks are set by the user.',
      );
    }
    const real = realFolder(resolve(this.folder, dir));
    if (!this.holds(real)) throw this.outOfReach(dir);
    return { text: await this.starts.start(real, name as string | undefined, signal) };
  }

  private async sessions(): Promise<object[]> {
    return (await this.cli.request('session.list', {}))
      .filter((status) => this.mayUse(status))
      .map(({ session, name, state, branch, outcome }) => ({ session, name, state, branch, outcome }));
  }

  private async reach(wanted: unknown): Promise<string> {
    if (typeof wanted !== 'string' || !wanted) {
      throw new SandporchError('invalid-arguments', 'Pass `session`: the id from start_session or list_sessions.');
    }
    if (this.reachable.has(wanted)) return wanted;
    const status = await this.cli.request('session.status', { session: wanted });
    if (!this.holds(status.dir)) throw this.outOfReach(`Session ${status.name}`);
    if (!this.mayUse(status)) {
      const way = `The user can offer it with \`sandporch mcp ${status.name}\`.`;
      throw new SandporchError('refused', `Session ${status.name} has no sandbox, and was not started here. ${way}`);
    }
    this.reachable.add(status.session);
    this.starts.claim(status.session);
    return status.session;
  }

  /** That the user chose host mode for a session does not allow this client to use that session. */
  private mayUse({ session, dir, sandbox, parent = '' }: SessionStatus): boolean {
    return this.holds(dir) && (!isHostMode(sandbox) || this.starts.all.has(session) || this.starts.all.has(parent));
  }

  /** Some clients start their servers in / or the home folder, which nobody means to hand over whole. */
  private get isTooWide(): boolean {
    return isWithin(realpathSync(homedir()), this.folder);
  }

  private holds(path: string): boolean {
    return !this.isTooWide && isWithin(path, this.folder);
  }

  private outOfReach(what: string): SandporchError {
    const why = this.isTooWide
      ? `This server was started in ${this.folder}, which is no project.`
      : `${what} is outside ${this.folder}, which is all that this server may use.`;
    return new SandporchError('refused', `${why} The user can name a folder with \`sandporch mcp --dir DIR\`.`);
  }
}

/** Some models fill in every argument, and say "none" with null or an empty text. */
function withoutBlanks(args: Arguments): Arguments {
  return Object.fromEntries(Object.entries(args).filter(([, value]) => value !== null && value !== ''));
}

function isWithin(path: string, folder: string): boolean {
  const way = relative(folder, path);
  return !/^\.\.(\/|$)/.test(way) && !isAbsolute(way);
}

function realFolder(path: string): string {
  try {
    return realpathSync(path);
  } catch {
    throw new SandporchError('not-found', `There is no folder ${path}. Name one that exists.`);
  }
}
