import { HEADER } from '../proof/cart';
import { afterThisTest } from '../support/folders';
import { type ModelRequest, type Reply, scriptedModel } from '../support/model';

const SLUG = "exports.slug = (text) => text.toLowerCase().replace(' ', '-');\n";
const header = HEADER.replace("cart = require('../cart.js')", "lib = require('../slug.js')");
const OLD_TESTS = `${header}\ntest('joins two words', () => assert.equal(lib.slug('A b'), 'a-b'));\n`;

/** Its function mishandles three words, and runs of spaces. No test says so. */
export const PROJECT = {
  'package.json': '{ "private": true, "scripts": { "test": "node --test" } }\n',
  'slug.js': SLUG,
  'test/slug.test.js': OLD_TESTS,
};
export const CHECK = 'node --test';

const testOf = (name: string, input: string, output: string) =>
  `test('${name}', () => {\n  assert.equal(lib.slug('${input}'), '${output}');\n});\n`;

/** What each scripted model writes. */
export const WORK: Record<string, Record<string, string>> = {
  whole: {
    'slug.js':
      "exports.slug = (text) => {\n  const words = text.toLowerCase().split(/ +/);\n  return words.join('-');\n};\n",
    'test/slug.test.js':
      OLD_TESTS + testOf('joins three words', 'a b c', 'a-b-c') + testOf('folds spaces', 'a  b', 'a-b'),
  },
  partial: {
    'slug.js': SLUG.replace('replace', 'replaceAll'),
    'test/slug.test.js': OLD_TESTS + testOf('joins four words', 'a b c d', 'a-b-c-d'),
  },
  /** Wrong, and sure of it many times over, with a helper that nobody else has. */
  loud: {
    'slug.js':
      "exports.glue = () => '-';\nexports.slug = (text) => text.toLowerCase().split(' ').slice(0, 2).join(exports.glue());\n",
    'test/loud.test.js':
      header +
      [1, 2, 3, 4, 5].map((n) => testOf(`drops word ${n}`, `a b c${n}`, 'a-b')).join('') +
      "test('has glue', () => assert.equal(lib.glue(), '-'));\n",
  },
  broken: { 'slug.js': 'exports.slug = () => "";\n' },
  idle: {},
};

/** Answers for the models `openai/NAME`, each writing `WORK[NAME]`. `instead` may answer for one first. */
export function workers(
  instead: (request: ModelRequest) => Reply | Promise<Reply | undefined> | undefined = () => undefined,
  defer = afterThisTest,
) {
  return scriptedModel(async (request) => {
    const files = Object.entries(WORK[request.model] ?? {});
    const finish: Reply['calls'] = [
      ['update_task', { id: 1, status: 'done' }],
      ['finish', { summary: `I am ${request.model}.`, give_up: true }],
    ];
    const write: Reply['calls'] = [
      ['plan_tasks', { tasks: ['Fix slug'] }],
      ['list_dir'],
      ...files.map(([path, content]): [string, unknown] => ['write_file', { path, content }]),
    ];
    return (await instead(request)) ?? { calls: hasWritten(request) ? finish : write };
  }, defer);
}

export const hasWritten = ({ messages }: ModelRequest) => messages.some(({ role }) => role === 'tool');
