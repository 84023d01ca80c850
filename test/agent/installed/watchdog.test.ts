import { expect, onTestFinished, test, vi } from 'vitest';
import type { InstalledAgentContext } from '../../../companion/agent/installed/types';
import { Watchdog } from '../../../companion/agent/installed/watchdog';

test('an agent is not silent while it waits for a verb', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const host = { traffic: () => 0, checkpoint: async () => false, state: () => ({ options: {}, questions: [] }) };
  const watchdog = new Watchdog(host as unknown as InstalledAgentContext);
  const giveUp = vi.fn();
  onTestFinished(watchdog.watch(5, giveUp));
  void watchdog.pauseDuring(new Promise((resolve) => setTimeout(resolve, 60_000)));
  await vi.advanceTimersByTimeAsync(62_000);
  expect(giveUp).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(5000);
  expect(giveUp).toHaveBeenCalled();
});
