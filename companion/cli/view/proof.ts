import type { NamedTest, Proof } from '../../protocol/proof';
import { countTests, describeLines, TEST_LISTS } from '../../protocol/proof-text';
import type { Style } from './style';
import { indent, oneLine, table } from './text';

const SHOWN_TESTS = 10;
const SHOWN_SURVIVORS = 20;
const SHOWN_FORMS = 3;
const FORM_LINES = 20;
const SIDE_COLUMNS = 60;

/** Each test that the work bears on, and the lines that none ran. */
export function renderProof(proof: Proof, style: Style): string {
  const rows = TEST_LISTS.flatMap(({ key, label, tone }) => {
    const shown = proof.tests[key].slice(0, SHOWN_TESTS).map((test) => renderTest(test, style));
    const rest = countTests(proof, key) - shown.length;
    return shown.length > 0
      ? [[style[tone](label), [...shown, ...(rest > 0 ? [`and ${rest} more`] : [])].join('\n')]]
      : [];
  });
  const lines = proof.unexercised
    .slice(0, SHOWN_TESTS)
    .map(({ path, lines }) => oneLine(`${path}:${describeLines(lines)}`));
  if (lines.length > 0) rows.push([style.warning('Never ran'), lines.join('\n')]);
  const { survivors = [], mutants } = proof;
  const unnoticed = survivors
    .slice(0, SHOWN_SURVIVORS)
    .map((one) => `${oneLine(`${one.path}:${one.line}`)}  ${oneLine(one.change)}`);
  if (survivors.length > SHOWN_SURVIVORS) unnoticed.push(`and ${survivors.length - SHOWN_SURVIVORS} more`);
  if (unnoticed.length > 0) rows.push([style.warning('No test noticed'), unnoticed.join('\n')]);
  if (mutants?.note) rows.push([style.dim('Mutants'), oneLine(mutants.note)]);
  const forms = proof.tests.changed.filter(({ after }) => after !== undefined).slice(0, SHOWN_FORMS);
  return [table(rows), ...forms.map((test) => renderForms(test, style))].filter(Boolean).join('\n\n');
}

function renderTest({ name, file, line }: NamedTest, style: Style): string {
  const place = file && file !== name ? `  ${style.dim(oneLine(line ? `${file}:${line}` : file))}` : '';
  return oneLine(name, 100) + place;
}

/** Side by side if both fit, and else one above the other. */
function renderForms({ name, before = '', after = '' }: NamedTest, style: Style): string {
  const [older = [], newer = []] = [before, after].map((text) =>
    style.plain(text).replaceAll('\t', '  ').trimEnd().split('\n').slice(0, FORM_LINES),
  );
  const paint = (lines: string[], others: string[], tone: 'bad' | 'good'): string =>
    lines.map((line) => (others.includes(line) ? line : style[tone](line))).join('\n');
  const [left, right] = [paint(older, newer, 'bad'), paint(newer, older, 'good')];
  const fits = [...older, ...newer].every(
    ({ length }) => length <= Math.min(SIDE_COLUMNS, ((process.stdout.columns || 80) - 8) / 2),
  );
  const [lefts, rights] = [left.split('\n'), right.split('\n')];
  const body = fits
    ? table([
        [style.dim('Old'), style.dim('New')],
        ...Array.from({ length: Math.max(lefts.length, rights.length) }, (_, at) => [
          lefts[at] ?? '',
          rights[at] ?? '',
        ]),
      ])
    : table([
        [style.dim('Old'), left],
        [style.dim('New'), right],
      ]);
  return `${style.strong(oneLine(name))}\n${indent(body)}`;
}
