import { expect, test } from 'vitest';
import { opinionIn, opinionInText } from '../../companion/agent/review/opinion';
import { LIMITS } from '../../companion/protocol/limits';

const project = { root: '/p', files: ['src/a.ts'] };
const FINDING = { path: 'src/a.ts', line: 3, text: 'Off by one.' };

test.each([
  `Here:\n\`\`\`json\n${JSON.stringify({ summary: 'Close.', findings: [FINDING] })}\n\`\`\``,
  JSON.stringify({ name: 'submit_review', arguments: { summary: 'Close.', findings: JSON.stringify([FINDING]) } }),
  '{"summary": "Close.", "findings": [{"file": "/p/src/a.ts", "line": "3-5", "message": "Off by one."},]}',
  'Close.\n- `src/a.ts:3`: Off by one.',
  'Close.\n1. **./src/a.ts:3-4** — Off by one.',
])('a review that is written as %j is read', (text) => {
  expect(opinionInText(text, project)).toEqual({ summary: 'Close.', findings: [FINDING] });
});

test('prose stays whole', () => {
  const text = 'The guard `if (x) { return }` is right.\nlocalhost:3000 serves it.';
  expect(opinionInText(text, project)).toEqual({ summary: text, findings: [] });
});

test('a path that leaves the project is dropped, and a flood is cut', () => {
  const findings = Array.from({ length: 500 }, () => ({ path: '../secret', line: -1, text: 'x' }));
  const opinion = opinionIn({ summary: '', findings }, project);
  expect(opinion?.findings).toEqual(Array(LIMITS.reviewFindings).fill({ text: 'x' }));
  expect(opinion?.summary).toContain('450 more');
});
