import type { UserTools } from './git';
import { withEvidence } from './text';

const MAX_TEMPLATE_CHARS = 10_000;
const DESCRIPTION_HEADING = /^#{1,4} .*\b(description|summary|what|changes|overview)\b.*\n(\s*<!--[^]*?-->[ \t]*\n)*/im;

/** The repository's template for a pull request's body, as a commit has it. Empty if there is none. */
export async function readTemplate(tools: UserTools, commit: string, paths: string[]): Promise<string> {
  const folders = new Set(paths.map((path) => path.replace(/[^/]*$/, '') || '.'));
  const listed = await tools.output('ls-tree', '--full-tree', '-z', commit, '--', ...folders);
  const entries = [...(listed ?? '').matchAll(/100\d+ blob (\w+)\t([^\0]+)/g)];
  const id = paths.map((path) => entries.find((entry) => entry[2]!.toLowerCase() === path)?.[1]).find(Boolean);
  const text = (id && (await tools.output('cat-file', 'blob', id))) ?? '';
  return text
    .replace(/^\uFEFF/, '')
    .replaceAll('\r\n', '\n')
    .replace(/^---\n[^]*?\n---\n/, '')
    .trim()
    .slice(0, MAX_TEMPLATE_CHARS);
}

/** A new pull request's body: the template with the evidence as its description. Its boxes are left for the user to tick. */
export function newBody(template: string, evidence: string, closes?: string): string {
  const own = [closes && `Closes ${closes}`, withEvidence('', evidence)].filter(Boolean).join('\n\n');
  const heading = DESCRIPTION_HEADING.exec(`${template}\n`);
  const at = heading ? heading.index + heading[0].length : 0;
  return [template.slice(0, at).trim(), own, template.slice(at).trim()].filter(Boolean).join('\n\n');
}
