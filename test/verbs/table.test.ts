import { expect, expectTypeOf, test } from 'vitest';
import { z } from 'zod';
import { createVerbTable, type VerbResult } from '../../companion/verbs';
import { parseArguments } from '../../companion/verbs/arguments';
import { verbFromJsonSchema } from '../../companion/verbs/json-schema';
import { defineVerb } from '../../companion/verbs/verb';
import { deskSession } from '../agent/support';

const state = deskSession({}).host.state();
const fromSchema = (parameters: object) =>
  verbFromJsonSchema({
    ...{ name: 'paint', description: 'Paint it.', right: 'read', parameters: { type: 'object', ...parameters } },
    handler: (args) => ({ result: args, text: 'Painted.' }),
  });

test('a verb that is added at run time belongs to one table, until it is removed', () => {
  const table = createVerbTable();
  const remove = table.add(fromSchema({}));
  expect(table.offered(state).at(-1)).toMatchObject({ name: 'paint', parameters: { type: 'object', properties: {} } });
  expect(() => table.add(fromSchema({}))).toThrow('There is a verb named paint already.');
  expect(createVerbTable().get('paint')).toBeUndefined();
  remove();
  expect(() => table.find('paint', state)).toThrow(/no verb named "paint". Use one of: plan_tasks/);
});

test('its arguments are checked against its JSON schema, whose patterns are not run', () => {
  const properties = { coats: { type: 'integer' }, colour: { type: 'string', pattern: '^(a+)+$', default: 'a' } };
  const entry = fromSchema({ properties, required: ['coats'] });
  expect(parseArguments(entry, { coats: '2' })).toEqual({ coats: 2 });
  expect(parseArguments(entry, { coats: 1, colour: `${'a'.repeat(80)}!` }).coats).toBe(1);
  expect(() => parseArguments(entry, { coats: 'many' })).toThrow(/coats: expected number.*Call it as paint/);
});

test('the compiler knows each result, and refuses a service that a verb does not list', () => {
  expectTypeOf<VerbResult<'run'>['exitCode']>().toEqualTypeOf<number | null>();
  expectTypeOf<VerbResult<'finish'>['accepted']>().toEqualTypeOf<boolean>();
  const verb = defineVerb({
    ...{ name: 'peek', description: '', schema: z.object({}), right: 'read', needs: ['web'] },
    // @ts-expect-error `guest` is not among its needs.
    handler: (_args, { guest }) => ({ result: { guest }, text: '' }),
  });
  expect(verb.needs).toEqual(['web']);
});

test('a host that the user allowed when asked is enough for the web verbs to be offered', () => {
  const offered = (...hosts: string[]) =>
    createVerbTable(() => hosts.map((host) => ({ host })))
      .offered(state)
      .flatMap(({ name }) => (['read_page', 'research'].includes(name) ? name : []));
  expect([offered(), offered('docs.test:443'), offered('api.github.com:443')]).toEqual([
    [],
    ['read_page'],
    ['read_page', 'research'],
  ]);
});
