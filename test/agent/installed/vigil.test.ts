import { expect, onTestFinished, test, vi } from 'vitest';
import type { OutsideHost } from '../../../companion/agent/installed/types';
import { Vigil } from '../../../companion/agent/installed/vigil';

test('an agent is not silent while it waits for a verb', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const host = { traffic: () => 0, checkpoint: async () => false, state: () => ({ options: {}, questions: [] }) };
  const vigil = new Vigil(host as unknown as OutsideHost);
  const giveUp = vi.fn();
  onTestFinished(vigil.keep(5, giveUp));
  void vigil.excusing(new Promise((resolve) => setTimeout(resolve, 60_000)));
  await vi.advanceTimersByTimeAsync(62_000);
  expect(giveUp).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(5000);
  expect(giveUp).toHaveBeenCalled();
});
