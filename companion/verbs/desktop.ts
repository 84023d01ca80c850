import { z } from 'zod';
import { LIMITS } from '../protocol/limits';
import { capabilitiesOf } from '../protocol/sandboxes';
import type { SessionState } from '../protocol/state';
import type { Desktop } from '../sandbox/vm/types';
import { defineVerb, type Verb, type VerbContext, type VerbOutcome } from './verb';

const Point = { x: z.int(), y: z.int() };
const LAUNCH_MS = 60_000;

/** Until the machine is up, it is not known to lack one. */
const offered = ({ sandbox, hasDesktop }: SessionState): boolean =>
  capabilitiesOf(sandbox).desktop && hasDesktop !== false;

/** A verb that uses the mouse or the keyboard. */
function input<const Name extends string, Schema extends z.ZodObject>(
  about: Pick<Verb<Name, Schema>, 'name' | 'description' | 'schema'>,
  act: (desktop: Desktop, args: z.output<Schema>, signal: AbortSignal) => Promise<void>,
): Verb<Name, Schema, 'desktop', { done: boolean }> {
  return defineVerb({
    ...about,
    right: 'run',
    needs: ['desktop'],
    offered,
    async handler(args, context) {
      await act(context.desktop, args, context.signal);
      return { result: { done: true }, text: 'Done. Take a screenshot to see the effect.' };
    },
  });
}

async function launch(
  command: string,
  { terminals, by, signal }: VerbContext<'terminals'>,
): Promise<VerbOutcome<{ exitCode: number | null; output: string }>> {
  const { exitCode, output } = await terminals.run({ command, by, signal, timeoutMs: LAUNCH_MS, noInput: true });
  const text = exitCode === 0 ? 'Started. Its window may take a while to show.' : `${output}\n[exit code ${exitCode}]`;
  return { result: { exitCode, output }, text, detail: { exitCode } };
}

const screenshot = defineVerb({
  name: 'screenshot',
  description: "Look at the machine's screen.",
  schema: z.object({}),
  right: 'read',
  needs: ['desktop'],
  offered,
  async handler(_args, context) {
    const { png, width, height } = await context.desktop.screenshot();
    const image = { mediaType: 'image/png' as const, base64: png.toString('base64') };
    return {
      result: { width, height, ...image },
      text: `The screen is ${width} by ${height}.`,
      image,
      detail: { picture: true },
    };
  },
});

const launchApp = defineVerb({
  name: 'launch_app',
  description: 'Start a program on the desktop, and leave it running.',
  schema: z.object({ command: z.string().trim().min(1).max(100_000) }),
  right: 'run',
  needs: ['desktop', 'terminals'],
  offered,
  commandOf: ({ command }) => command,
  handler: ({ command }, context) => launch(context.desktop.launchCommand(command), context),
});

const openPage = defineVerb({
  name: 'open_page',
  description: "Open an address in the desktop's browser.",
  schema: z.object({
    url: z
      .string()
      .max(8000)
      .regex(/^(https?|file):\/\/\S+$/, 'Give an http, https or file address.'),
  }),
  right: 'run',
  needs: ['desktop', 'terminals'],
  offered,
  handler: ({ url }, context) => launch(context.desktop.browseCommand(url), context),
});

export const desktopVerbs = [
  screenshot,
  input(
    {
      name: 'click',
      description: 'Click at a point on the screen, in pixels from its top left.',
      schema: z.object({
        ...Point,
        button: z.enum(['left', 'middle', 'right']).optional(),
        count: z.int().min(1).max(3).optional(),
      }),
    },
    (desktop, { button = 'left', count = 1, ...at }) => desktop.click(at, button, count),
  ),
  input({ name: 'move', description: 'Move the mouse.', schema: z.object(Point) }, (desktop, to) => desktop.move(to)),
  input(
    {
      name: 'scroll',
      description: 'Turn the wheel at a point.',
      schema: z.object({
        ...Point,
        direction: z.enum(['up', 'down', 'left', 'right']),
        amount: z.int().min(1).max(50).optional(),
      }),
    },
    (desktop, { direction, amount = 3, ...at }) => desktop.scroll(at, direction, amount),
  ),
  input(
    {
      name: 'key',
      description: 'Press a key, such as Enter or ctrl+l.',
      schema: z.object({ key: z.string().min(1).max(100) }),
    },
    (desktop, { key }) => desktop.press(key),
  ),
  input(
    {
      name: 'type',
      description: 'Type text on the keyboard.',
      schema: z.object({ text: z.string().min(1).max(LIMITS.typedChars) }),
    },
    (desktop, { text }, signal) => desktop.type(text, signal),
  ),
  launchApp,
  openPage,
];
