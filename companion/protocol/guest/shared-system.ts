// For a guest that is confined on the host's own system, with its loopback, its process table and its paths.
import { z } from 'zod';
import { Nothing } from '../shapes';

/** The loopback ports that a guest may use where it has no loopback of its own. */
export const PortBlock = z.object({ first: z.int(), last: z.int(), proxy: z.int() });
export type PortBlock = z.infer<typeof PortBlock>;

export const sharedSystemMethods = {
  /** Tries what the sandbox must refuse, and says which attempts succeeded. */
  'confinement.probe': {
    params: z.object({ readable: z.string(), writable: z.string(), port: z.int(), pid: z.int().positive() }),
    result: z.object({ read: z.boolean(), write: z.boolean(), connect: z.boolean(), signal: z.boolean() }),
  },
  /** Rewrites the paths that installed dependencies hold. `folders` are absolute. */
  'dependencies.relocate': {
    params: z.object({ folders: z.array(z.string()), moves: z.array(z.object({ from: z.string(), to: z.string() })) }),
    result: Nothing,
  },
};

/** The host answers for all of the user's processes, since only the guest can tell which are in its sandbox. */
export const sharedSystemHostMethods = {
  'system.processes': {
    params: Nothing,
    result: z.array(
      z.object({ pid: z.int(), parent: z.int(), group: z.int(), foreground: z.int(), marks: z.string() }),
    ),
  },
  /** Who listens on the guest's own ports. */
  'system.listeners': { params: Nothing, result: z.array(z.object({ pid: z.int(), port: z.int() })) },
};
