import type { GuestLink } from '../../protocol/guest';
import type { CommandResult, Question } from '../../protocol/shapes';
import type { AgentContext } from '../types';

/** What the code that runs an installed agent may use of the session, once the sandbox is ready. */
export interface InstalledAgentContext extends Pick<
  AgentContext,
  'state' | 'events' | 'until' | 'emit' | 'show' | 'env' | 'call' | 'files' | 'verbs'
> {
  guest: GuestLink;
  /** Where commands start, as the guest sees it. */
  dir: string;
  /** What the sandbox refuses that a command would not expect. */
  sandboxRules?: string;
  runInPane(request: {
    command: string;
    title: string;
    noInput: boolean;
    signal: AbortSignal;
    onOutput(tail: string): void;
  }): Promise<CommandResult>;
  runHidden(command: string, signal: AbortSignal): Promise<CommandResult>;
  /** Says whether any file had changed. */
  checkpoint(): Promise<boolean>;
  /** Grows while the sandbox uses the network. */
  traffic(): number;
  /** Gives the text of a stored log-in with placeholders, which the proxy fills in for its hosts. */
  holdLogin(login: { text: string; hosts: string[]; onRotated?(before: string, after: string): Promise<void> }): string;
  requireApproval(question: Omit<Question, 'id' | 'choices'>, signal: AbortSignal): Promise<void>;
}

/** One way of giving an agent its turns. */
export interface AgentProcess {
  /** Whether it still knows the earlier turns. */
  remembers: boolean;
  /** Resolves with its last words. Throws if it failed. */
  takeTurn(prompt: string, signal: AbortSignal): Promise<string>;
  close(): void;
}

export interface Launch {
  /** Serves the tools of the user's MCP servers inside the sandbox, if there are any. */
  mcpServer?: { command: string; args: string[] };
  context: InstalledAgentContext;
  label: string;
  /** The runner's own command, for people. */
  title: string;
  /** The whole shell script that starts it. */
  script: string;
  /** It has shown a sign of life. */
  onActivity(): void;
}
