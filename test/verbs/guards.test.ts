import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { destructiveReason } from '../../companion/verbs/guards/destructive';
import { gitWriteAdvice } from '../../companion/verbs/guards/git-writes';
import { onlyReadsHistory } from '../../companion/verbs/guards/history-reads';
import { invocationsIn } from '../../companion/system/invocations';
import { inTmuxSpelling, typedText } from '../../companion/verbs/keys';

const pointer = (script: string) => gitWriteAdvice(invocationsIn(script)!, '/tmp/project');
const danger = (script: string) => destructiveReason(invocationsIn(script)!);
const quote = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;
const SEED = { seed: 1, numRuns: 300 };

describe('git writes', () => {
  test.each([
    'git commit -m x',
    'git add -A && git commit -m "done"',
    'sudo -u root git push',
    'env GIT_AUTHOR_NAME=x git commit',
    'A=1 /usr/bin/git -c user.name=x -C . commit',
    'bash -lc "git push origin main"',
    'echo "$(git commit -m x)"',
    'if true; then git rebase main; fi',
    'sh <<END\ngit commit\nEND',
    'timeout 5 git push',
    'cd /tmp/other; cd /tmp/project/src && git commit',
  ])('%j is pointed to git_commit', (script) => expect(pointer(script)).toContain('git_commit'));

  test.each([
    'echo git commit',
    'git log --grep commit',
    'grep -r "git push" .',
    'git status; git diff',
    '# git commit',
    'cat > notes <<END\ngit commit\nEND',
    'command -v git',
    'git commit --dry-run',
    'cd /tmp/scratch && git init && cd sub && git commit -m x',
    'cd "$(mktemp -d)"; git init; git commit',
    'git -C /tmp/scratch commit',
  ])('%j runs', (script) => expect(pointer(script)).toBeUndefined());

  test('wrappers in any order do not hide one, and quoting it for echo does', () => {
    const wrapper = fc.constantFrom<(script: string) => string>(
      (script) => `sh -c ${quote(script)}`,
      (script) => `sudo env A=1 bash -c ${quote(script)}`,
      (script) => `true && ${script}`,
      (script) => `( ${script} ) | cat`,
      (script) => `for x in 1; do ${script}; done`,
    );
    fc.assert(
      fc.property(fc.array(wrapper, { maxLength: 4 }), (wrappers) => {
        const script = wrappers.reduce((inner, wrap) => wrap(inner), 'git commit -m x');
        expect(pointer(script)).toBeDefined();
        expect(pointer(`echo ${quote(script)}`)).toBeUndefined();
      }),
      SEED,
    );
  });
});

describe('destructive commands', () => {
  test.each([
    'rm -rf src',
    'rm -r -f /',
    'sudo rm --recursive .',
    'rm *',
    'git reset --hard',
    'git clean -fdx',
    'find . -delete',
    'rm -rf dist/../src',
    'psql -c "DROP TABLE users"',
    'echo "drop table users" | sqlite3 app.db',
    'psql <<END\nTRUNCATE users;\nEND',
    'git rm -rf src',
    'git restore src/',
    'git stash clear',
    'find . -name "*.ts" -exec rm {} +',
    'ls | xargs rm',
  ])('%j needs approval', (script) => expect(danger(script)).toBeDefined());

  test.each([
    'rm a.txt',
    'rm -rf node_modules dist',
    'echo rm -rf /',
    'git clean -n',
    'git reset HEAD a',
    'git rm -r --cached dist',
    'git checkout -- a.txt',
    'echo drop table users',
    'dd if=a of=/dev/null',
  ])('%j does not', (script) => expect(danger(script)).toBeUndefined());
});

describe('keys', () => {
  test('a command that is typed key by key is seen', () => {
    const typed = typedText({ text: 'r', keys: ['m', 'Space', '-rf', 'Space', 'src', 'Return', 'ls', 'Enter'] });
    expect(typed).toBe('rm -rf src\nls');
    expect(typedText({ keys: ['Up', 'C-c', 'Enter'] })).toBeUndefined();
  });

  test('are spelled for tmux', () => {
    const keys = ['Ctrl-C', 'ctrl+shift+Left', 'Esc', 'ArrowUp', 'return x', 'C-d'];
    expect(inTmuxSpelling({ keys }).keys).toEqual(['C-c', 'C-S-Left', 'Escape', 'Up', 'return x', 'C-d']);
  });
});

test('no text makes the parser throw', () => {
  const shellish = fc.string({ unit: fc.constantFrom(...'$(){}[]`\'"\\<>|&;#\n =a', 'git ', 'if ', 'do ', '<<E') });
  fc.assert(
    fc.property(shellish, (script) => Array.isArray(invocationsIn(script))),
    SEED,
  );
});

test('a script that would take minutes to parse is given up on', () => {
  expect(invocationsIn('$('.repeat(1_000_000))).toBeUndefined();
});

test.each([
  ['git log --oneline -5 -- src/a.ts', true],
  [`git --no-pager log --format="%h (%an) %s" -S'a > b' 2>&1 | head -20 && git show HEAD~1:a.ts`, true],
  ['git blame -L 10,20 a.ts; git diff HEAD^', true],
  ...[
    'git log > a',
    'git log | tee a',
    'git log; touch a',
    'git log $(touch a)',
    'git log "`touch a`"',
    'git log &',
  ].map((command): [string, boolean] => [command, false]),
  ...['git diff --output=a', 'git diff "--output=a"', 'git -c core.pager=x log', 'git checkout a', 'git logs', ''].map(
    (command): [string, boolean] => [command, false],
  ),
])('%s only reads history: %s', (command, expected) => expect(onlyReadsHistory(command)).toBe(expected));
