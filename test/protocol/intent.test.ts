import { expect, test } from 'vitest';
import { intentOf } from '../../companion/protocol/intent';

test.each([
  ['Fix the test', 'task'],
  ['Can you fix it?', 'task'],
  ['The test fails, can you fix it?', 'task'],
  ['It is slow.  Could you add a cache?', 'task'],
  ['Please, fix it?', 'task'],
  ['Why does the test fail?', 'question'],
  ['How would you fix it?', 'question'],
  ['The test fails, can you explain why?', 'question'],
  ['Could you please tell me what changed?', 'question'],
])('%s is a %s', (text, intent) => expect(intentOf(text)).toBe(intent));
