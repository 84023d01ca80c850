import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { renderMarkdown, renderTyped } from './render-markdown';
import { run } from './store';

export function Markdown({ text }: { text: string }): VNode {
  const html = useMemo(() => ({ __html: renderMarkdown(text) }), [text]);
  return <div class="markdown" dangerouslySetInnerHTML={html} onClick={openLinkedFile} />;
}

export function TypedText({ text }: { text: string }): VNode {
  return <div class="markdown typed" dangerouslySetInnerHTML={{ __html: renderTyped(text) }} />;
}

function openLinkedFile(event: MouseEvent): void {
  const path = (event.target as Element).closest<HTMLElement>('a[data-path]')?.dataset.path;
  if (path === undefined) return;
  // The editor would take the link for one to the top of the page.
  event.preventDefault();
  event.stopPropagation();
  run('openLink', { path })();
}
