import { isSafePath } from '../../protocol/files/paths';
import { LIMITS } from '../../protocol/limits';
import type { VerbInfo } from '../../protocol/methods/session';
import type { Finding, Review } from '../../protocol/review';
import { parseLenient } from '../replies/lenient-json';
import { abridge, isFields } from '../text';

export type Opinion = Pick<Review, 'summary' | 'findings'>;

/** A list item, perhaps, that begins with `path:line` or `path:line-line`. */
const LOCATED_LINE = /^\s*(?:[*-] |\d+[.)] )?[`*]{0,3}([^\s`*:]+):(\d+)(?:[:-]\d+)?[`*:\s–—-]+(\S.*)/;

export const SUBMIT_REVIEW: VerbInfo = {
  name: 'submit_review',
  description: 'End the review. Give no findings if nothing needs to change.',
  parameters: {
    type: 'object',
    properties: {
      summary: { type: 'string' },
      findings: {
        type: 'array',
        items: {
          type: 'object',
          properties: {
            path: { type: 'string' },
            line: { type: 'integer', description: 'In the new file' },
            text: { type: 'string', description: 'What is wrong, and when it shows' },
          },
          required: ['text'],
        },
      },
    },
    required: ['summary', 'findings'],
  },
};

export interface ProjectPaths {
  root: string;
  /** The changed files. */
  files: string[];
}

/** The opinion in a call's arguments. Undefined if they hold none. */
export function opinionIn(args: unknown, project: ProjectPaths): Opinion | undefined {
  if (!isFields(args)) return undefined;
  const { summary = '' } = args;
  const findings = (typeof args.findings === 'string' ? parseLenient(args.findings) : args.findings) ?? [];
  if (typeof summary !== 'string' || !Array.isArray(findings)) return undefined;
  if (!summary && args.findings === undefined) return undefined;
  return bounded(
    summary,
    findings.map((one) => findingIn(one, project)),
  );
}

/** A reply with no call is the review: as JSON, or as prose whose lines may begin with `path:line`. */
export function opinionInText(text: string, project: ProjectPaths): Opinion {
  const json = parseLenient(text.slice(Math.max(0, text.indexOf('{')), text.lastIndexOf('}') + 1));
  const written = opinionIn(isFields(json) && json.name === SUBMIT_REVIEW.name ? json.arguments : json, project);
  if (written) return written;
  const findings: Finding[] = [];
  const rest = text.split('\n').filter((row) => {
    const [, path, line, words] = LOCATED_LINE.exec(row) ?? [];
    const finding = findingIn({ path, line, text: words }, project);
    return !(finding.path && project.files.includes(finding.path) && findings.push(finding));
  });
  return bounded(rest.join('\n'), findings);
}

function findingIn(value: unknown, { root, files }: ProjectPaths): Finding {
  if (!isFields(value)) return { text: String(value) };
  const { path: named = value.file, text = value.message ?? value.comment } = value;
  const words = typeof text === 'string' ? text : JSON.stringify(value);
  let path = typeof named === 'string' ? named : '';
  path = path.startsWith(`${root}/`) ? path.slice(root.length + 1) : path.replace(/^\.\//, '');
  // The diff's headers put a/ and b/ before each name.
  if (!files.includes(path) && /^[ab]\//.test(path) && files.includes(path.slice(2))) path = path.slice(2);
  if (!path || !isSafePath(path)) return { text: words };
  const line = Number.parseInt(String(value.line), 10);
  return { path, line: Number.isSafeInteger(line) && line > 0 ? line : undefined, text: words };
}

function bounded(summary: string, findings: Finding[]): Opinion {
  const left = findings.length - LIMITS.reviewFindings;
  return {
    summary: abridge(summary.trim(), LIMITS.reviewChars) + (left > 0 ? `\n(${left} more findings were left out.)` : ''),
    findings: findings
      .slice(0, LIMITS.reviewFindings)
      .map((finding) => ({ ...finding, text: abridge(finding.text.trim(), LIMITS.reviewChars) })),
  };
}
