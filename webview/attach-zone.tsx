import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Upload } from '../companion/protocol/attachments';
import { LIMITS } from '../companion/protocol/limits';
import { Icon } from './icon';
import { Tool } from './parts';
import { changeAttachments, useStore } from './store';

interface AttachZoneProps {
  /** Called for files that are dragged from the editor's own views, which gives only their paths. */
  onPaths(paths: string[]): void;
  children: ComponentChildren;
}

/** Takes the files that are pasted or dropped into it, and lists them until the message is sent. */
export function AttachZone({ onPaths, children }: AttachZoneProps): VNode {
  const attachments = useStore((store) => store.attachments);
  const [problem, setProblem] = useState('');
  const add = async (files: File[]): Promise<void> => {
    const held = attachments.reduce((sum, { base64 }) => sum + base64.length * 0.75, 0);
    if (attachments.length + files.length > LIMITS.attachments)
      return setProblem(`A message takes at most ${LIMITS.attachments} files.`);
    if (files.reduce((sum, { size }) => sum + size, held) > LIMITS.attachedBytes)
      return setProblem(`Attachments hold at most ${LIMITS.attachedBytes >> 20} MB together.`);
    const read = await Promise.all(files.map(readUpload)).catch(() => undefined);
    setProblem(read ? '' : 'That cannot be read. Attach files, not folders.');
    if (read) changeAttachments((earlier) => [...earlier, ...read]);
  };
  const take = (event: Event, data: DataTransfer | null, paths: string[] = []): void => {
    const files = [...(data?.files ?? [])];
    if (files.length + paths.length === 0) return;
    event.preventDefault();
    // The editor would open the file as well.
    event.stopPropagation();
    if (files.length > 0) void add(files);
    else onPaths(paths);
  };
  const keepFromEditor = (event: DragEvent): void => (event.preventDefault(), event.stopPropagation());
  return (
    <div
      // Office programs copy a picture of the text beside the text.
      onPaste={(event) => event.clipboardData?.types.includes('text/rtf') || take(event, event.clipboardData)}
      onDragEnter={keepFromEditor}
      onDragOver={keepFromEditor}
      onDrop={(event) => take(event, event.dataTransfer, pathsIn(event.dataTransfer))}
    >
      {problem && <p role="alert">{problem}</p>}
      {attachments.length > 0 && (
        <ul class="attachments" aria-label="Attachments">
          {attachments.map((one) => (
            <li>
              <Icon icon={/\.(png|jpe?g|gif|webp)$/i.test(one.name) ? 'file-media' : 'file'} />
              <span>{one.name}</span>
              <Tool
                icon="close"
                label={`Remove ${one.name}`}
                onClick={() => changeAttachments((all) => all.filter((other) => other !== one))}
              />
            </li>
          ))}
        </ul>
      )}
      {children}
    </div>
  );
}

function readUpload(file: File): Promise<Upload> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = reject;
    reader.onload = () => resolve({ name: file.name, base64: (reader.result as string).split(';base64,')[1] ?? '' });
    reader.readAsDataURL(file);
  });
}

function pathsIn(data: DataTransfer | null): string[] {
  const list = data?.getData('application/vnd.code.uri-list') || data?.getData('text/uri-list') || '';
  const addresses = list.split(/\r?\n/).filter((line) => /^(file|vscode-remote):/.test(line));
  return addresses.map((address) => decodeURIComponent(new URL(address).pathname));
}
