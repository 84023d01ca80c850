import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { DIST_DIR } from '../support/folders';

const hasZod = (bundle: string) => readFileSync(join(DIST_DIR, bundle), 'utf8').includes('ZodError');

test('what has to start at once does not load zod, which would take longer than all the rest', () => {
  expect(['companion.cjs', 'extension.cjs', 'webview.js', 'exec.cjs', 'guest.cjs'].filter(hasZod)).toEqual([
    'companion.cjs',
  ]);
});
