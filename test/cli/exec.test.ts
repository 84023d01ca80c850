import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { commandLine } from '../../companion/cli/exec';

test('a shell splits the command line back into the same words', () => {
  const unit = fc.constantFrom(...' \n\t\'"\\$`*?~#&;|<>(){}[]!=aé-');
  const words = fc.sample(fc.string({ unit }), { seed: 1, numRuns: 500 });
  const printed = execFileSync('bash', ['-c', commandLine(['printf', '%s\\0', ...words])], { encoding: 'utf8' });
  expect(printed.split('\0').slice(0, -1)).toEqual(words);
});
