import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { Icon } from './icon';
import { useGuardedPress } from './press-guard';
import { run } from './store';
import { exactly } from './text';

/** A list up to this long shows without a click. */
const SHORT_LIST = 6;
const LONGEST_LIST = 200;

interface ToolProps {
  icon: string;
  /** Its name. It shows beside the icon if `showLabel` is set and there is room. */
  label: string;
  showLabel?: boolean;
  title?: string;
  onClick(): void;
}

/** A quiet button, as in a view's toolbar. */
export function Tool({ icon, label, showLabel, title = label, onClick }: ToolProps): VNode {
  return (
    <button type="button" class="tool" aria-label={label} title={title} {...useGuardedPress(onClick)}>
      <Icon icon={icon} />
      {showLabel && <span class="tool-label">{label}</span>}
    </button>
  );
}

interface FileLinkProps {
  path: string;
  line?: number;
  command?: 'openFile' | 'openOldFile' | 'openChange' | 'openTestChange';
  /** The default is the path. */
  children?: ComponentChildren;
}

export function FileLink({ path, line, command = 'openFile', children }: FileLinkProps): VNode {
  const verb = command === 'openFile' ? 'Open' : command === 'openOldFile' ? 'Open the old' : 'Show the changes to';
  return (
    <button
      type="button"
      class="link path"
      title={`${verb} ${exactly(path)}${line ? `:${line}` : ''}`}
      onClick={run(command, { path, line })}
    >
      {children ?? exactly(path)}
    </button>
  );
}

export function Remark({ tone, text }: { tone: 'warning' | 'error'; text: string }): VNode {
  return (
    <p class="words">
      <Icon icon={tone} tone={tone} label={tone} />
      <span>{text}</span>
    </p>
  );
}

/** Text as it was printed. It can take the focus, so that it scrolls by keyboard. */
export function Output({ text }: { text: string }): VNode {
  return (
    <pre class="output" tabIndex={0}>
      {text}
    </pre>
  );
}

/** Its content is drawn only while it is open. */
export function Fold({
  summary,
  open = false,
  children,
}: {
  summary: ComponentChildren;
  open?: boolean;
  children: ComponentChildren;
}): VNode {
  const [isOpen, setOpen] = useState(open);
  return (
    <div class="fold">
      <button type="button" class="toggle" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        {summary}
        <Icon icon={isOpen ? 'chevron-down' : 'chevron-right'} />
      </button>
      {isOpen && children}
    </div>
  );
}

interface ListProps<T> {
  title: string;
  items: T[];
  /** How many there are, if `items` was cut. */
  total?: number;
  /** It stays folded even if it is short. */
  minor?: boolean;
  children: (item: T) => ComponentChildren;
}

export function List<T>({ title, items, total = items.length, minor, children }: ListProps<T>): VNode | null {
  if (items.length === 0) return null;
  const shown = items.slice(0, LONGEST_LIST);
  return (
    <Fold summary={<span class="caption">{title}</span>} open={!minor && total <= SHORT_LIST}>
      <ul class="list">
        {shown.map((item) => (
          <li>{children(item)}</li>
        ))}
        {total > shown.length && <li>and {total - shown.length} more</li>}
      </ul>
    </Fold>
  );
}
