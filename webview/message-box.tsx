import type { Ref, VNode } from 'preact';
import { Tool } from './parts';
import { useGuardedPress } from './press-guard';

interface MessageBoxProps {
  label: string;
  placeholder: string;
  sendLabel: string;
  text: string;
  inputRef?: Ref<HTMLTextAreaElement>;
  onInput(text: string): void;
  /** Called with the trimmed text, if there is any. */
  onSend(text: string): void;
}

/** A text box that sends on Enter. */
export function MessageBox({ label, placeholder, sendLabel, text, inputRef, onInput, onSend }: MessageBoxProps): VNode {
  const send = (): void => void (text.trim() && onSend(text.trim()));
  const { onClick: pressEnter } = useGuardedPress(send);
  return (
    <div class="composer">
      <textarea
        ref={inputRef}
        rows={1}
        aria-label={label}
        placeholder={placeholder}
        value={text}
        onInput={(event) => onInput(event.currentTarget.value)}
        onKeyDown={(event) => {
          if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
          event.preventDefault();
          pressEnter();
        }}
      />
      <Tool icon="send" label={sendLabel} title={`${sendLabel} (Enter)`} onClick={send} />
    </div>
  );
}
