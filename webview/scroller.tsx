import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Tool } from './parts';

/** This close to the end still counts as being there. */
const SLACK_PX = 24;
const MARGIN_PX = 12;

/** Keeps the newest content in sight, until the user scrolls up or opens something. */
export function Scroller({ children }: { children: ComponentChildren }): VNode {
  const frame = useRef<HTMLElement>(null);
  const following = useRef(true);
  /** Where the page itself last scrolled to, to distinguish that from the user's scrolling. */
  const placedAt = useRef(0);
  const [behind, setBehind] = useState(false);

  const gap = (element: HTMLElement): number => element.scrollHeight - element.clientHeight - element.scrollTop;
  const follow = (): void => {
    const element = frame.current!;
    if (following.current) {
      // A result that is taller than the panel shows its evidence, not its end.
      const result = element.querySelector<HTMLElement>('.result:last-child');
      element.scrollTop = result ? result.offsetTop - MARGIN_PX : element.scrollHeight;
      placedAt.current = element.scrollTop;
    }
    setBehind(!following.current && gap(element) > SLACK_PX);
  };

  useLayoutEffect(() => {
    const observer = new ResizeObserver(follow);
    observer.observe(frame.current!);
    observer.observe(frame.current!.firstElementChild!);
    const catchUp = (): void => {
      following.current = true;
      follow();
    };
    addEventListener('catch-up', catchUp);
    return () => {
      observer.disconnect();
      removeEventListener('catch-up', catchUp);
    };
  }, []);

  const onScroll = (): void => {
    const element = frame.current!;
    if (Math.abs(element.scrollTop - placedAt.current) < 1) return;
    placedAt.current = -1;
    following.current = gap(element) <= SLACK_PX;
    setBehind(!following.current);
  };
  const onClick = ({ target }: MouseEvent): void => {
    const pressed = target as Element;
    if (pressed.closest('[aria-expanded], .earlier')) following.current = false;
    else if (pressed.closest('vscode-button')) following.current = true;
  };

  return (
    <main ref={frame} tabIndex={0} aria-label="Timeline" onScroll={onScroll} onClickCapture={onClick}>
      <div class="column">{children}</div>
      {behind && (
        <div class="catch-up">
          <Tool icon="arrow-down" label="Go to the latest" onClick={catchUp} />
        </div>
      )}
    </main>
  );
}

/** Brings the timeline back to its newest content. */
export function catchUp(): void {
  dispatchEvent(new Event('catch-up'));
}
