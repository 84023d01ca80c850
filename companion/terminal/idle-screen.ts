const SCAN_MS = 1000;
const IDLE_POLLS = 2;

/**
 * Detects that an installed agent's interface waits for a person. It always reads the keyboard and blinks, so only
 * unchanging text shows that: while working it counts seconds or tokens. Returns the function that ends the watch.
 */
export function watchForIdleScreen(
  screen: () => Promise<string>,
  onChange: (prompt: string | undefined) => void,
): () => void {
  let before = '';
  let still = 0;
  let isOver = false;
  const look = (text: string): void => {
    const words = text.replace(/[^\p{L}\p{N}]/gu, '');
    const wasWaiting = still >= IDLE_POLLS;
    still = words && words === before ? still + 1 : 0;
    before = words;
    if (isOver || wasWaiting === still >= IDLE_POLLS) return;
    const question = text.split('\n').findLast((line) => /\w\?\s*$/.test(line));
    onChange(wasWaiting ? undefined : (question?.trim().slice(-200) ?? 'The agent is idle.'));
  };
  const timer = setInterval(() => screen().then(look, () => undefined), SCAN_MS);
  return () => {
    isOver = true;
    clearInterval(timer);
    if (still >= IDLE_POLLS) onChange(undefined);
  };
}
