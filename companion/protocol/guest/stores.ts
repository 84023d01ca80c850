import { z } from 'zod';
import { Nothing } from '../shapes';

/** A package manager that keeps its downloads in the home folder. */
export const StoreName = z.enum(['cargo', 'go', 'maven', 'gradle', 'python']);
export type StoreName = z.infer<typeof StoreName>;

export const storeMethods = {
  /** These have been filled in the home folder. `fixed` are variables that the user has set, which stay as they are. */
  'stores.use': { params: z.object({ stores: z.array(StoreName), fixed: z.array(z.string()) }), result: Nothing },
};
