import { expect, test } from 'vitest';
import { globMatcher } from '../../companion/guest/files/query';

const FILES = ['a.ts', '.env', 'src/B.ts', 'src/deep/c.js', 'lib/src/d.ts', 'app/(shop)/[id]/page.tsx', 'c++/e.h'];

test.for([
  ['*.ts', ['a.ts', 'src/B.ts', 'lib/src/d.ts']],
  ['*.{js,h}', ['src/deep/c.js', 'c++/e.h']],
  ['./*.ts', ['a.ts']],
  ['src/*.ts', ['src/B.ts']],
  ['src/', ['src/B.ts', 'src/deep/c.js', 'lib/src/d.ts']],
  ['{src,lib}/**/*.{ts,js}', ['src/B.ts', 'src/deep/c.js', 'lib/src/d.ts']],
  ['[ab].ts', ['a.ts', 'src/B.ts']],
  ['[!ab].ts', ['lib/src/d.ts']],
  ['*env', ['.env']],
  ['app/(shop)/[id]/*', ['app/(shop)/[id]/page.tsx']],
  ['c++/*', ['c++/e.h']],
  ['!*.{ts,tsx,js}', ['.env', 'c++/e.h']],
  ['/', FILES],
  ['{a', []],
] as const)('the glob %s', ([glob, found]) => {
  const matches = globMatcher(glob);
  expect(FILES.filter((file) => matches([file]))).toEqual(found);
});
