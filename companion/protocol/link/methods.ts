import type { z } from 'zod';
import { SandporchError } from '../errors';
import type { Channel } from './channel';

export interface MethodSpec {
  params: z.ZodType;
  result: z.ZodType;
}

export type MethodTable = Record<string, MethodSpec>;

export type Params<T extends MethodTable, M extends keyof T> = z.input<T[M]['params']>;
export type Result<T extends MethodTable, M extends keyof T> = z.output<T[M]['result']>;

/** What a handler knows of the call that it serves. */
export interface Call {
  /** Fires when the caller cancels or goes away. */
  signal: AbortSignal;
  /** Accepts a channel that the caller opened and named in its parameters. */
  acceptChannel(id: number): Channel;
}

/** One handler for each method of a table. A missing one fails to compile. */
export type Handlers<T extends MethodTable> = {
  [M in keyof T]: (params: z.output<T[M]['params']>, call: Call) => Result<T, M> | Promise<Result<T, M>>;
};

export type Dispatch = (method: string, params: unknown, call: Call) => unknown;

/** Dispatches to handlers. Pass the table unless the caller is trusted: parameters are then checked first. */
export function dispatchTo<T extends MethodTable>(handlers: Partial<Handlers<T>>, table?: T): Dispatch {
  return (method, params, call) => {
    const handler = Object.hasOwn(handlers, method) ? handlers[method] : undefined;
    if (!handler) throw new SandporchError('unknown-method', `There is no method named ${JSON.stringify(method)}.`);
    const checked = table?.[method]?.params.safeParse(params ?? {});
    if (checked && !checked.success) {
      throw new SandporchError('invalid-arguments', `Wrong parameters for ${method}: ${describeIssues(checked.error)}`);
    }
    return handler((checked ? checked.data : params) as Parameters<typeof handler>[0], call);
  };
}

/** A schema's errors as one sentence. */
export function describeIssues(error: z.ZodError): string {
  const issues = error.issues.slice(0, 5).map(({ path, message }) => {
    const problem = message.replace(/^Invalid input: /, '').replace(/\.$/, '');
    return path.length > 0 ? `${path.join('.')}: ${problem}` : problem;
  });
  return `${issues.join('; ')}.`;
}
