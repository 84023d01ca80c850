export const HEADER = `const assert = require('node:assert');
const { test } = require('node:test');
const cart = require('../cart.js');
`;

/** A small project with one bug, and one test that is red because of it. */
export const CART = {
  'package.json': '{ "private": true, "scripts": { "test": "node --test" } }\n',
  'cart.js': `exports.total = (items) => items.reduce((sum, item) => sum + item.price, 0);
exports.discount = (amount, percent) => amount - (amount * percent) / 100;
exports.label = (amount) => '$' + amount.toFixed(2);
`,
  'test/cart.test.js': `${HEADER}
test('adds prices', () => assert.equal(cart.total([{ price: 2, count: 1 }, { price: 4, count: 1 }]), 6));
test('takes a discount', () => assert.equal(cart.discount(200, 10), 180));
test('formats a label', () => assert.equal(cart.label(3), '$3.00'));
`,
  'test/count.test.js': `${HEADER}
test('counts quantities', () => {
  assert.equal(cart.total([{ price: 7, count: 13 }]), 91);
});
`,
};

export const FIX = `sed -i 's/sum + item.price/sum + item.price * item.count/' cart.js`;

export const codes = ({ warnings }: { warnings: { code: string }[] }) => warnings.map(({ code }) => code);

/** The names in each list of a proof that has any. */
export const namesIn = (proof: any): Record<string, string[]> =>
  Object.fromEntries(
    Object.entries<{ name: string }[]>(proof.tests)
      .filter(([, tests]) => tests.length > 0)
      .map(([list, tests]) => [list, tests.map(({ name }) => name)]),
  );
