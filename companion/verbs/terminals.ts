import { z } from 'zod';
import { SandporchError } from '../protocol/errors';
import { LIMITS } from '../protocol/limits';
import type { SessionState } from '../protocol/state';
import { MAIN_TERMINAL } from '../protocol/status';
import type { Terminals } from '../terminal';
import { inTmuxSpelling, Keys, typedText } from './keys';
import { defineVerb, type VerbContext, type VerbOutcome } from './verb';

type Screen = { name: string; text: string } & Pick<ReturnType<Terminals['statusOf']>, 'state' | 'exitCode'>;

const Name = z.string().regex(/^[\w.-]{1,40}$/, 'use up to 40 letters, digits, dots, dashes and underscores');
const Seconds = z.number().positive().max(LIMITS.waitMaxSeconds);
const WATCH_SECONDS = 30;
/** After opening or typing, the screen is read once it has settled, which saves the agent a step. */
const SETTLE = { idleSeconds: 0.3, timeoutSeconds: 2 };
const FIRST_OUTPUT = { pattern: '\\S', timeoutSeconds: 2 };
const REASONS = { match: 'The pattern matched.', idle: 'The terminal went quiet.', timeout: 'Timed out.' };

const offered = (state: SessionState): boolean => state.terminals.length > 0;

const openTerminal = defineVerb({
  name: 'open_terminal',
  description: 'Open a named terminal for an interactive program, such as a REPL, a debugger or vim.',
  schema: z.object({
    name: Name,
    command: z.string().optional().describe('Default: a shell'),
    dir: z.string().optional(),
    fork: z.boolean().optional().describe('Work on a throwaway copy of the project'),
    start_on_attach: z.boolean().optional(),
    transport: z.enum(['control', 'pty']).optional(),
  }),
  right: 'run',
  needs: ['terminals'],
  commandOf: ({ command }) => command,
  async handler({ start_on_attach: startOnAttach, ...spec }, context) {
    const { terminals } = context;
    await terminals.open({ ...spec, startOnAttach });
    if (startOnAttach) return screenOf(terminals, spec.name);
    await terminals.watch(spec.name, FIRST_OUTPUT, context.signal);
    return settledScreen(terminals, spec.name, context);
  },
});

const typeTerminal = defineVerb({
  name: 'type_terminal',
  description: 'Type text, then keys, into a named terminal, and see its screen.',
  schema: z.object({ name: Name, text: z.string().optional(), keys: Keys }),
  right: 'run',
  needs: ['terminals'],
  offered,
  commandOf: typedText,
  async handler({ name, ...typing }, context) {
    if (name === MAIN_TERMINAL && context.isAgent) {
      throw new SandporchError(
        'refused',
        "The main terminal's shell is for people. Use run, answer_command or open_terminal.",
      );
    }
    const { terminals } = context;
    await terminals.type(name, inTmuxSpelling(typing));
    return settledScreen(terminals, name, context);
  },
});

const readTerminal = defineVerb({
  name: 'read_terminal',
  description: "Read a terminal's screen.",
  schema: z.object({ name: Name, scrollback: z.int().nonnegative().optional().describe('Lines above the screen') }),
  right: 'read',
  needs: ['terminals'],
  offered,
  handler: ({ name, scrollback }, { terminals }) => screenOf(terminals, name, scrollback),
});

const watchTerminal = defineVerb({
  name: 'watch_terminal',
  description: 'Wait until a terminal shows a pattern, goes quiet or its program exits, and see its screen.',
  schema: z.object({
    name: Name,
    pattern: z.string().max(10_000).optional().describe('A regular expression'),
    idle_s: Seconds.optional(),
    timeout_s: Seconds.optional().describe(`Default ${WATCH_SECONDS}`),
  }),
  right: 'read',
  needs: ['terminals'],
  offered,
  async handler({ name, pattern, idle_s: idleSeconds, timeout_s: timeoutSeconds = WATCH_SECONDS }, context) {
    const { terminals } = context;
    const reason = await terminals.watch(name, { pattern, idleSeconds, timeoutSeconds }, context.signal);
    const { result, text } = await screenOf(terminals, name);
    return { result: { reason, ...result }, text: reason === 'exited' ? text : `${text}\n[${REASONS[reason]}]` };
  },
});

const closeTerminal = defineVerb({
  name: 'close_terminal',
  description: 'Close a named terminal and end its program.',
  schema: z.object({ name: Name }),
  right: 'run',
  needs: ['terminals'],
  offered,
  async handler({ name }, context) {
    await context.terminals.closeNamed(name);
    return { result: { name }, text: `Closed ${name}.` };
  },
});

async function settledScreen(
  terminals: Terminals,
  name: string,
  { signal }: VerbContext,
): Promise<VerbOutcome<Screen>> {
  await terminals.watch(name, SETTLE, signal);
  return screenOf(terminals, name);
}

async function screenOf(terminals: Terminals, name: string, scrollback?: number): Promise<VerbOutcome<Screen>> {
  const { state, exitCode } = terminals.statusOf(name);
  const text = await terminals.screen(name, scrollback);
  const note = {
    running: '',
    'not started': '\n[The program starts when somebody attaches or types.]',
    exited: `\n[The program has exited${exitCode === null ? '' : ` with status ${exitCode}`}.]`,
  }[state];
  return { result: { name, text, state, exitCode }, text: `${text || '(the screen is empty)'}${note}` };
}

export const terminalVerbs = [openTerminal, typeTerminal, readTerminal, watchTerminal, closeTerminal];
