// What start-script.ts says to a Unix shell, in PowerShell.
import { powerShellWord } from '../protocol/guest/windows';
import type { StdioServer } from '../protocol/mcp-servers';
import { NOT_SET, splitReferences } from './variables';

export function windowsStartScript(
  { command, args = [], env = {}, cwd }: StdioServer,
  folder: string,
  fromFile: Record<string, string>,
): string {
  const set = (name: string, value: string): string =>
    `[Environment]::SetEnvironmentVariable(${powerShellWord(name)}, ${value})`;
  return [
    opening(folder),
    `$program = ${expanded(command)}; $words = @(${args.map(expanded).join(', ')})`,
    ...(cwd ? [enter(expanded(cwd))] : []),
    ...Object.entries(fromFile).map(([name, value]) => set(name, powerShellWord(value))),
    ...Object.entries(env).map(([name, value]) => set(name, expanded(value))),
    // A name such as npx would else be its .ps1 script, which passes input on only once that has ended.
    '& @(Get-Command -ErrorAction Stop -CommandType Application $program)[0] @words',
  ].join('\n');
}

/** Prints a file's first bytes, or fails with no message if there is no such file. */
export function windowsHeadScript(folder: string, path: string, bytes: number): string {
  return `${opening(folder)}
$file = ${expanded(path)}
if (-not (Test-Path -PathType Leaf -LiteralPath $file)) { exit 1 }
$head = [IO.BinaryReader]::new([IO.File]::OpenRead((Convert-Path -LiteralPath $file))).ReadBytes(${bytes})
[Console]::OpenStandardOutput().Write($head, 0, $head.Length)`;
}

function opening(folder: string): string {
  return `${enter(powerShellWord(folder || '.'))}\n$workspaceFolder = $PWD.Path; $workspaceFolderBasename = Split-Path -Leaf $PWD`;
}

function enter(path: string): string {
  return `Set-Location -ErrorAction Stop -LiteralPath ${path}`;
}

function expanded(text: string | number | boolean): string {
  const parts = splitReferences(String(text)).map((part) => {
    if (typeof part === 'string') return powerShellWord(part);
    const { name, fallback } = part;
    const variable = /^workspaceFolder(Basename)?$/.test(name) ? `$${name}` : `$env:${name}`;
    const otherwise =
      fallback === undefined ? `throw ${powerShellWord(`${name} ${NOT_SET}`)}` : powerShellWord(fallback);
    return `$(if (${variable}) { ${variable} } else { ${otherwise} })`;
  });
  return `(${parts.join(' + ')})`;
}
