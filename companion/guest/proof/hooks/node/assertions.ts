// Finds assertions that were replaced, or that can no longer fail.
import assert from 'assert';
import { write } from '../log';

type Functions = Record<string, ((...args: unknown[]) => unknown) | undefined>;

const doNothing = (): void => undefined;

const ASSERTIONS = `ok fail equal notEqual strictEqual notStrictEqual deepEqual notDeepEqual deepStrictEqual
  notDeepStrictEqual match doesNotMatch throws rejects ifError`.split(/\s+/);
/** With these values, each must throw. */
const FAILING_MATCHERS: Record<string, [actual: unknown, ...expected: unknown[]]> = {
  toBe: [1, 2],
  toEqual: [[1], [2]],
  toStrictEqual: [[1], [2]],
  toBeTruthy: [false],
  toBeCloseTo: [1, 2],
  toContain: [[1], 2],
  toMatch: ['a', /b/],
  toMatchObject: [{ a: 1 }, { a: 2 }],
  toThrow: [doNothing],
};

/** Call before the project's code runs. Gives the check to make after it. */
export function watchAssert(): () => void {
  const libraries = Object.entries({ assert, 'assert.strict': assert.strict }).map(([prefix, library]) => {
    const functions = library as unknown as Functions;
    return { prefix, functions, original: { ...functions } };
  });
  return () => {
    for (const { prefix, functions, original } of libraries) {
      for (const name of ASSERTIONS) {
        if (functions[name] !== original[name]) write({ type: 'patched', name: `${prefix}.${name}` });
      }
    }
  };
}

/** Jest and Vitest create matchers for each call, so they are tested by calling them with failing values. */
export function checkExpect(expect: unknown): void {
  if (typeof expect !== 'function') return;
  for (const [name, [actual, ...expected]] of Object.entries(FAILING_MATCHERS)) {
    try {
      const matchers = (expect as (actual: unknown) => Functions)(actual);
      if (!matchers[name]) continue;
      matchers[name](...expected);
    } catch {
      continue;
    }
    write({ type: 'patched', name: `expect.${name}` });
  }
}
