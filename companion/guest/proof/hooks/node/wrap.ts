import { guarded } from '../log';

type Method = (...args: never[]) => unknown;

/** Calls `observer` ahead of each call of a method. It may change the arguments in place. */
export function before<T extends object>(owner: T, name: keyof T, observer: (self: T, args: unknown[]) => void): void {
  const original = owner[name] as Method | undefined;
  if (typeof original !== 'function') return;
  owner[name] = function (this: T, ...args: never[]) {
    guarded(() => observer(this, args));
    return original.apply(this, args);
  } as T[keyof T];
}

/** Calls `observer` when a call of a method has returned. */
export function after<T extends object>(owner: T, name: keyof T, observer: (self: T, result: unknown) => void): void {
  const original = owner[name] as Method | undefined;
  if (typeof original !== 'function') return;
  owner[name] = function (this: T, ...args: never[]) {
    const result = original.apply(this, args);
    guarded(() => observer(this, result));
    return result;
  } as T[keyof T];
}
