import type { Manifest } from '../../protocol/manifest';

/** Tells an AGENT.md of ours from one that somebody wrote. */
export const MADE_FROM = 'Made from manifest.yaml';

/** The text of AGENT.md. */
export function manifestAsMarkdown(manifest: Manifest): string {
  const { purpose, status, branch, revision, history } = manifest;
  const section = (title: string, items: string[]): string[] =>
    items.length > 0 ? [`## ${title}`, items.map((item) => `- ${oneLine(item)}`).join('\n')] : [];
  const where = branch === undefined ? '' : ` The work so far is on the branch ${oneLine(branch)}.`;
  const parts = [
    '# Handoff',
    `${MADE_FROM}, revision ${revision}. Edit that file, not this one.`,
    `Purpose: ${oneLine(purpose)}`,
    `Status: ${oneLine(status)}.${where}`,
    ...section('To do', manifest.todo),
    ...section('Blockers', manifest.blockers),
    ...section('Checks', manifest.checks),
    ...section('Done', manifest.done),
    ...section(
      'Who did what',
      history.map(({ time, who, did }) => `${time.slice(0, 10)}, ${who}: ${did}`),
    ),
  ];
  return `${parts.join('\n\n')}\n`;
}

function oneLine(text: string): string {
  return text
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .replaceAll('<', '\\<')
    .replaceAll('![', '!\\[');
}
