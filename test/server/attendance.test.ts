import { afterEach, expect, test, vi } from 'vitest';
import { Attendance } from '../../companion/server/attendance';

afterEach(() => vi.useRealTimers());

test("a session from the editor waits for its user with the window closed, and a script's does not", async () => {
  vi.useFakeTimers();
  const attendance = new Attendance();
  const window = Object.assign(attendance.join(Promise.resolve()), { attendsAll: true });
  const script = attendance.join(new Promise(() => {}));
  attendance.claim(window, 'mine');
  attendance.claim(script, 'scripted');
  await vi.advanceTimersByTimeAsync(3_600_000);
  expect(['mine', 'scripted'].map((session) => attendance.covers(session))).toEqual([true, false]);
  attendance.claim(script, 'mine');
  expect(attendance.covers('mine')).toBe(false);
});
