import fc from 'fast-check';
import { expect, test } from 'vitest';
import { invocationsIn } from '../../companion/system/invocations';
import { posixEquivalent } from '../../companion/system/powershell';
import { destructiveReason } from '../../companion/verbs/guards/destructive';
import { gitWriteAdvice } from '../../companion/verbs/guards/git-writes';

const read = (script: string) => invocationsIn(posixEquivalent(script))!;

test.each([
  ['npm.cmd test 2>&1 | Select-String "ok" > out.txt', ['npm test', 'grep ok']],
  ['& "C:\\Program Files\\Git\\GIT.EXE" status; .\\tools\\Check.ps1 -All', ['git status', './tools/Check.ps1 -All']],
  ['$a = git log `\r\n  -1 # git push\r\n<# rm -r x #>', ['git log -1']],
  ['if (Test-Path a\\b) { node x.js } else { throw "no" }', [': $(', 'test a/b', 'node x.js', 'exit no']],
  ["@'\ngit push\n'@ | Set-Content 'it''s.txt'", ['echo git push', "touch it's.txt"]],
  ['$env:CI="1"; foreach ($f in Get-ChildItem) { dotnet build $f }', [': $(', 'ls', 'dotnet build $f']],
  ['powershell -NoProfile -File test\\run.ps1', ['./test/run.ps1']],
])('%s', (script, programs) => {
  const found = read(script).map(({ path, args }) => [path, ...args].join(' ').replace(/\$\([^]*/, '$('));
  expect(found).toEqual(programs);
});

test.each([
  'Remove-Item -Recurse -Force src',
  'remove-item -LiteralPath .\\src -rec -ErrorAction SilentlyContinue',
  'rm -r dist,src',
  'Get-ChildItem -Recurse *.cs | Remove-Item',
  'gci | % { del -Recurse $_ }',
  'cmd /c "rd /s /q src"',
  'del src\\*',
  'Invoke-Expression "git reset --hard"',
  'Write-Host "$(git clean -fdx)"',
  `powershell -enc ${Buffer.from('ri -r src', 'utf16le').toString('base64')}`,
  'Start-Process git -ArgumentList "checkout ."',
  'robocopy empty src /MIR',
  'Format-Volume -DriveLetter D',
])('it asks before %s', (script) => expect(destructiveReason(read(script))).toBeDefined());

test.each([
  'Remove-Item -Recurse -Force .\\node_modules, dist\\ -ErrorAction Ignore',
  'Remove-Item -Recurse $env:TEMP\\probe',
  'Remove-Item -Force -Path a.txt',
  'Remove-Item -Recurse src -WhatIf',
  'Write-Output "Remove-Item -Recurse src"',
  "'rm -r src'",
  'Get-Process | Format-Table',
])('it does not ask before %s', (script) => expect(destructiveReason(read(script))).toBeUndefined());

test("a commit is pointed to the verb, unless it is in the agent's own repository", () => {
  const advice = (script: string) => gitWriteAdvice(read(script), '/work/app');
  expect(advice('git.exe add -A; if ($?) { Git commit -m "x" }')).toMatch(/git_commit/);
  expect(advice('Set-Location -Path $env:TEMP\\own; git commit -m x')).toBeUndefined();
});

test('any text is read without an error, and so is a long or deep one', () => {
  const piece = fc.constantFrom(...'(){}\'"`$@|&;#<>= \n'.split(''), 'rm', 'iex ', 'cmd /c ', '@"\n', '$a=');
  fc.assert(
    fc.property(
      fc.array(piece, { maxLength: 40 }),
      (pieces) => void expect(read(pieces.join(''))).toBeInstanceOf(Array),
    ),
    { seed: 1, numRuns: 300 },
  );
  for (const text of ['(', 'iex ', '$a=', 'a;', '"', '<#', 'x']) {
    expect(posixEquivalent(text.repeat(20_000))).toBeTypeOf('string');
  }
});
