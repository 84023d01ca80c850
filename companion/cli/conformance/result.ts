// The result of `doctor --conformance`, which people paste into public reports.
import type { Environment } from '../../protocol/shapes';
import type { Style } from '../view/style';
import { indent } from '../view/text';

export interface CheckResult {
  group: string;
  name: string;
  status: 'passed' | 'failed' | 'skipped';
  detail?: string;
}

export interface ConformanceResult {
  ok: boolean;
  version: string;
  sandbox?: string;
  image?: string;
  /** The host's. */
  system: string;
  guest?: string;
  /** What `doctor` says of the engine, git and tmux. */
  programs: Record<string, string>;
  checks: CheckResult[];
}

const MARKS = { passed: ['✓', 'good'], failed: ['✗', 'bad'], skipped: ['-', 'dim'] } as const;
const DETAIL_CHARS = 800;
const SECRET_NAME = /KEY|TOKEN|SECRET|PASS|CREDENTIAL/i;
/** A shorter value is likelier to be an ordinary word than a key. */
const SHORTEST_SECRET = 8;

/** Hides these folders by their labels, the values of secret variables, and the log-in and query of any URL. */
export function redact(
  result: ConformanceResult,
  folders: Record<string, string>,
  env: Environment,
): ConformanceResult {
  const secrets = Object.entries(env).flatMap(([name, value]): [string, string][] =>
    SECRET_NAME.test(name) && value.length >= SHORTEST_SECRET ? [[`$${name}`, value]] : [],
  );
  // The longest goes first, since one folder may lie in another.
  const hidden = [...Object.entries(folders).filter(([, path]) => path.length > 1), ...secrets].sort(
    ([, a], [, b]) => b.length - a.length,
  );
  const clean = (text: string): string =>
    hidden
      .reduce((rest, [label, value]) => rest.split(value).join(label), text)
      .replace(/(:\/\/)[^\s/]*@/g, '$1')
      .replace(/(:\/\/[^\s?]*)\?\S*/g, '$1')
      .slice(0, DETAIL_CHARS);
  const { image, guest, programs, checks } = result;
  return {
    ...result,
    image: image && clean(image),
    guest: guest && clean(guest),
    programs: Object.fromEntries(Object.entries(programs).map(([name, detail]) => [name, clean(detail)])),
    checks: checks.map((check) => ({ ...check, detail: check.detail && clean(check.detail) })),
  };
}

export function render(result: ConformanceResult, style: Style): string {
  const { version, sandbox = 'no sandbox', image, system, guest, programs, checks } = result;
  const facts = Object.entries({ ...programs, ...(guest && { guest }) }).map(([name, text]) => `${name}: ${text}`);
  const heading = [`Sandporch ${version}, ${[sandbox, image].filter(Boolean).join(' ')}, ${system}`, ...facts];
  const rows = checks.flatMap(({ group, name, status, detail }, index) => {
    const [mark, tone] = MARKS[status];
    const title = group === checks[index - 1]?.group ? [] : ['', group];
    return [...title, `${style[tone](mark)} ${name}`, ...(detail ? [indent(style.plain(detail))] : [])];
  });
  const count = (wanted: string): string => `${checks.filter(({ status }) => status === wanted).length} ${wanted}`;
  return [style.plain(heading.join('\n')), ...rows, '', `${Object.keys(MARKS).map(count).join(', ')}.`].join('\n');
}
