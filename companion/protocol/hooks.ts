import { z } from 'zod';

const Command = z.string().trim().min(1).max(100_000);

const Hook = z.union([
  Command,
  z.strictObject({
    command: Command,
    /** It runs only for files that match, such as `*.{ts,tsx}`. */
    files: z.string().trim().min(1).max(1000).optional(),
    timeoutSeconds: z.number().positive().max(3600).optional(),
  }),
]);
const SomeHooks = z.union([...Hook.options, z.array(Hook).max(40)]).optional();

/** Commands that run in the sandbox at points in an agent's work. Each gets the changed files as its arguments. */
export const Hooks = z.strictObject({ afterEdit: SomeHooks, beforeFinish: SomeHooks });
export type Hooks = z.infer<typeof Hooks>;
export type Hook = Exclude<z.infer<typeof Hook>, string>;

export function hooksAt(point: keyof Hooks, hooks: Hooks | undefined): Hook[] {
  return [hooks?.[point] ?? []].flat().map((hook) => (typeof hook === 'string' ? { command: hook } : hook));
}

/** Both sets of hooks, with each changed by `change`. */
export function joinHooks(sets: (Hooks | undefined)[], change = (hook: Hook): Hook => hook): Hooks {
  const at = (point: keyof Hooks): Hook[] => sets.flatMap((hooks) => hooksAt(point, hooks)).map(change);
  return { afterEdit: at('afterEdit'), beforeFinish: at('beforeFinish') };
}
