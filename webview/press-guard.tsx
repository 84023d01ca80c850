import { type ComponentChildren, createContext, type VNode } from 'preact';
import { useContext, useEffect, useState } from 'preact/hooks';
import { PRESS_DELAY_MS } from '../companion/protocol/panel';

const Guard = createContext({ isReady: true, onPress: (): void => undefined });

/**
 * The buttons inside ignore presses for a moment after they appear, after `showing` changes, and after one is pressed.
 * Otherwise a second click or Enter would act twice, or on whatever has taken the first button's place.
 */
export function PressGuard({ showing, children }: { showing: unknown; children: ComponentChildren }): VNode {
  const [presses, setPresses] = useState(0);
  const [readyFor, setReadyFor] = useState<string>();
  const current = JSON.stringify([showing, presses]);
  useEffect(() => {
    setReadyFor(undefined);
    const timer = setTimeout(() => setReadyFor(current), PRESS_DELAY_MS);
    return () => clearTimeout(timer);
  }, [current]);
  const guard = { isReady: readyFor === current, onPress: () => setPresses((count) => count + 1) };
  return <Guard.Provider value={guard}>{children}</Guard.Provider>;
}

/** A button's props under the nearest `PressGuard`. It is not `disabled`, which would cost it the keyboard's focus. */
export function useGuardedPress(action: () => void): { 'aria-disabled'?: true; onClick(): void } {
  const { isReady, onPress } = useContext(Guard);
  if (!isReady) return { 'aria-disabled': true, onClick: () => undefined };
  return {
    onClick() {
      onPress();
      action();
    },
  };
}
