import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { scrub, scrubbing } from '../../companion/egress/scrubber';
import { injectSecrets, holdSecrets } from '../../companion/egress/secrets';

test.each<[string | undefined, string, RegExp]>([
  [undefined, 'a.test', /Set TOKEN where/],
  ['two\r\nlines', 'a.test', /one line/],
  ['value', 'public', /Name the hosts/],
  ['value', '*', /Name the hosts/],
])('the value %j for %s is refused', (value, host, words) => {
  expect(() => holdSecrets([{ name: 'TOKEN', hosts: [host] }], value ? { TOKEN: value } : {})).toThrow(words);
});

test('a value goes into headers, Basic credentials and the query, but not the path', () => {
  const secrets = holdSecrets([{ name: 'TOKEN', hosts: ['a.test'] }], { TOKEN: 'real$&/key\n' });
  const held = secrets[0]!.placeholder;
  const { path, headers, redactions } = injectSecrets(secrets, `/${held}?key=${held}`, [
    ['X-Key', held],
    ['Authorization', `Basic ${btoa(`me:${held}`)}`],
  ]);
  expect(path).toBe(`/${held}?key=real%24%26%2Fkey`);
  expect(headers.map(([, value]) => value)).toEqual(['real$&/key', `Basic ${btoa('me:real$&/key')}`]);
  expect(scrub(`${path} "real$&\\/key"`, redactions)).toBe(`/${held}?key=${held} "${held}"`);
});

test('scrubbing gives the same text wherever a stream is cut', async () => {
  const word = (minLength: number) => fc.string({ unit: fc.constantFrom('a', 'b', 'c'), minLength, maxLength: 5 });
  await fc.assert(
    fc.asyncProperty(fc.array(word(2), { minLength: 1, maxLength: 3 }), fc.array(word(1)), async (secrets, chunks) => {
      const redactions = secrets.map((real) => ({ real, shown: '#' }));
      const longestFirst = new RegExp([...secrets].sort((a, b) => b.length - a.length).join('|'), 'g');
      expect(await text(Readable.from(chunks).pipe(scrubbing(redactions)))).toBe(
        chunks.join('').replace(longestFirst, '#'),
      );
    }),
    { seed: 4, numRuns: 500 },
  );
});
