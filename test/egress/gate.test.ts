// The gate only decides, so nothing here opens a connection.
import { describe, expect, test, vi } from 'vitest';
import { Approvals } from '../../companion/egress/approvals';
import { DecisionLog } from '../../companion/egress/decisions';
import { type Attempt, Gate } from '../../companion/egress/gate';
import { Policy } from '../../companion/egress/policy';
import { Resolver } from '../../companion/egress/resolver';
import type { EgressConfig } from '../../companion/egress/config';
import type { Options } from '../../companion/protocol/options';
import { grantsInMemory } from './support';

function gateWith(options: Options, addresses = ['1.2.3.4'], answer: EgressConfig['ask'] = async () => undefined) {
  const events: any[] = [];
  const emit = (event: unknown) => void events.push(event);
  const grants = grantsInMemory();
  const [ask, remember, lookup] = [vi.fn(answer), vi.spyOn(grants, 'add'), vi.fn(async () => addresses)];
  const policy = new Policy(options, grants.list);
  const decisions = new DecisionLog(emit);
  const approvals = new Approvals({ ask, grants, emit });
  const gate = new Gate(policy, approvals, new Resolver(lookup), decisions, {});
  const admit = (host = 'a.test', more: Partial<Attempt> = {}) =>
    gate.admit({ target: { host, port: 443 }, secure: true, waiting: new AbortController().signal, ...more });
  return { admit, ask, remember, lookup, events, decisions, grants };
}

describe('names', () => {
  test('a route holds the addresses that were checked', async () => {
    const { admit, events } = gateWith({ allow: ['*.test'] });
    expect(await admit()).toMatchObject({ addresses: ['1.2.3.4'], isPrivate: false });
    expect(events).toEqual([
      { kind: 'network.decision', host: 'a.test', port: 443, allowed: true, reason: 'allowed by *.test' },
    ]);
  });

  test.each<[Options, string[], RegExp]>([
    [{ allow: ['a.test'] }, ['127.0.0.1'], /--allow-private/],
    [{ allow: ['a.test'] }, ['1.2.3.4', '::ffff:10.0.0.1'], /--allow-private/],
    [{ allow: ['public'], allowPrivate: true }, ['192.168.1.1'], /private/],
    [{ allow: ['a.test'], allowPrivate: true }, ['169.254.169.254'], /metadata/],
    [{ allow: ['a.test'], deny: ['1.2.3.4'] }, ['1.2.3.4'], /denied 1.2.3.4/],
    [{ allow: ['a.test'] }, [], /no address for a.test/],
  ])('under %j, a name that resolves to %j is refused', async (options, addresses, words) => {
    await expect(gateWith(options, addresses).admit()).rejects.toThrow(words);
  });

  test('a refused name is never looked up, since a look-up carries data out', async () => {
    const { admit, lookup } = gateWith({ deny: ['b.test'] });
    await expect(admit('a.test')).rejects.toThrow('ask the user to add --allow a.test:443');
    await expect(admit('b.test')).rejects.toThrow('denied b.test');
    expect(lookup).not.toHaveBeenCalled();
  });

  test("the user's search server may be private, but not metadata", async () => {
    await expect(gateWith({}, ['10.0.0.1']).admit('a.test', { pass: 'own-server' })).resolves.toBeDefined();
    await expect(gateWith({}, ['169.254.169.254']).admit('a.test', { pass: 'own-server' })).rejects.toThrow('metadata');
  });
});

describe('asking', () => {
  test.each([
    ['once', 'fulfilled', 2, []],
    ['session', 'fulfilled', 1, [[{ host: 'a.test:443' }, 'session']]],
    ['project', 'fulfilled', 1, [[{ host: 'a.test:443' }, 'project']]],
    ['no', 'rejected', 1, []],
  ])('"%s" answers all who wait, and the next as it says', async (choice, status, questions, saved) => {
    const { admit, ask, remember } = gateWith({}, undefined, async () => choice);
    const outcomes = [...(await Promise.allSettled([admit(), admit()])), ...(await Promise.allSettled([admit()]))];
    expect(outcomes.map((outcome) => outcome.status)).toEqual([status, status, status]);
    expect(ask).toHaveBeenCalledTimes(questions);
    expect(remember.mock.calls).toEqual(saved);
  });

  test('a private address is a second question, whose answer holds until it is withdrawn', async () => {
    const { admit, ask, grants } = gateWith({ deny: ['b.test'] }, ['10.0.0.1'], async () => 'session');
    await expect(admit('b.test')).rejects.toThrow('denied');
    expect(await admit()).toMatchObject({ addresses: ['10.0.0.1'], isPrivate: true });
    await admit();
    expect(ask.mock.calls.map(([{ text }]) => text)).toEqual([
      'Allow a connection to a.test:443?',
      expect.stringContaining('is at 10.0.0.1'),
    ]);
    grants.granted.length = 0;
    ask.mockResolvedValueOnce('once').mockResolvedValueOnce('no');
    await expect(admit()).rejects.toThrow('said no');
  });

  test.each<[Options, string[], RegExp]>([
    [{ allow: ['a.test'] }, ['10.0.0.1', '169.254.169.254'], /metadata/],
    [{ allow: ['a.test'], deny: ['10.0.0.1'] }, ['10.0.0.1'], /denied/],
    [{ allow: ['public'] }, ['10.0.0.1'], /private/],
  ])('under %j, nobody is asked about %j', async (options, addresses, words) => {
    const { admit, ask } = gateWith(options, addresses, async () => 'session');
    await expect(admit()).rejects.toThrow(words);
    expect(ask).not.toHaveBeenCalled();
  });

  test('a choice that cannot be saved still holds for the session, with a warning', async () => {
    const { admit, remember, events } = gateWith({}, undefined, async () => 'project');
    remember.mockRejectedValueOnce(new Error('disk full'));
    await admit();
    expect(events[0]).toMatchObject({ kind: 'notice', text: expect.stringContaining('disk full') });
  });

  test('at most ten questions are open', async () => {
    const { admit, ask } = gateWith({}, undefined, () => new Promise(() => {}));
    for (let n = 0; n < 10; n++) void admit(`${n}.test`);
    await expect(admit()).rejects.toThrow('not on the allow-list');
    expect(ask).toHaveBeenCalledTimes(10);
  });
});

test('a flood of refusals is counted, and hides nothing that was allowed', async () => {
  const { admit, events, decisions } = gateWith({ allow: ['a.test'] });
  for (let n = 0; n < 500; n++) await admit(`${n}.test`).catch(() => {});
  for (let n = 0; n < 3; n++) await admit();
  decisions.flush();
  expect(events.slice(100)).toMatchObject([
    { host: 'a.test', allowed: true },
    { host: 'a.test', repeats: 2 },
    { kind: 'notice', text: expect.stringContaining('400 more') },
  ]);
});
