import { expect, test } from 'vitest';
import type { Boot } from '../../../companion/sandbox/vm/boot';
import { SetupWatch } from '../../../companion/sandbox/vm/windows/setup';

const POLLS_A_MINUTE = 120;
const job = { env: {}, signal: new AbortController().signal, onProgress: () => undefined };

/** Watches a machine that moves so many bytes at each poll, and exits after an hour. Its time passes at once. */
async function watch({ bytes = 0, printed = '', status = 'running', isFirst = false }) {
  const sent: string[] = [];
  let polls = 0;
  const boot = {
    printed,
    process: { endsWithin: async () => ++polls > 60 * POLLS_A_MINUTE },
    traffic: async () => ({ install: polls * bytes }),
    qmp: { send: async (command: string) => (sent.push(command), { status }) },
  };
  const problem = await new SetupWatch('/none', { stuck: 15, whole: 180 }, job).untilExit(
    boot as unknown as Boot,
    isFirst,
  );
  const keys = sent.filter((command) => command === 'send-key').length;
  return { problem, minutes: Math.floor(polls / POLLS_A_MINUTE), keys };
}

test('a Setup that only writes its logs is stuck, and a slow one is not', async () => {
  expect(await watch({ bytes: 4096 })).toMatchObject({
    problem: expect.stringMatching(/nothing for 15 minutes/),
    minutes: 15,
  });
  expect(await watch({ bytes: 100_000 })).toEqual({ problem: undefined, minutes: 60, keys: 0 });
});

test('Enter is pressed only until the disc has booted', async () => {
  expect((await watch({ bytes: 8 << 20, isFirst: true })).keys).toBe(3);
});

test.each([
  [{ printed: 'sandporch: failed to register the logon task\r\n' }, 'it could not register the logon task'],
  [{ printed: 'BdsDxe: No bootable option or device was found.' }, 'the new disk does not boot'],
  [{ status: 'io-error' }, "the images' disk is full"],
])('%o ends it at once', async (machine, problem) => {
  expect(await watch(machine)).toMatchObject({ problem, minutes: 0 });
});
