// The PowerShell around a command. It is written for Windows PowerShell 5.1 and for PowerShell 7.
import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { powerShellWord } from '../../protocol/guest/windows';
import type { GuestContext } from '../context';
import { findPrograms } from './environment';

/** Before each prompt the console's title is this, a number, a semicolon and the command that has just ended. */
export const PROMPT_TITLE = 'sandporch-prompt-';

/** Without a BOM, Windows PowerShell reads a script in the system's legacy code page. */
const BOM = '\ufeff';

/** With no console, the code page cannot be set. */
const UTF8 = `$OutputEncoding = [Text.UTF8Encoding]::new($false)
try { [Console]::OutputEncoding = $OutputEncoding; [Console]::InputEncoding = $OutputEncoding } catch { $Error.Clear() }
if ($PSVersionTable.PSVersion.Major -lt 6) {
  $PSDefaultParameterValues['Out-File:Encoding'] = $PSDefaultParameterValues['Get-Content:Encoding'] = 'utf8'
}`;

/** PowerShell silently starts elsewhere if it does not know the drive, and 5.1 also if the path has brackets. */
const ENTER_FOLDER = 'Set-Location -ErrorAction Stop -LiteralPath ([Environment]::CurrentDirectory)';

/**
 * Follows the command in its file, since only there does `$?` tell how the last statement went. The semicolon keeps an
 * unfinished statement from taking this for its end. It is not reached after `exit` or `return`.
 */
const LAST_STATUS = '\n\n;$global:_porchOk = $?';

/**
 * As in a Unix shell, the code is the last statement's. PowerShell's own would be 0 or 1 for any program.
 * Windows PowerShell also counts a program as failed if its redirected stderr had any text. `Out-Default` prints a table
 * that `exit` would drop, and leaves a program its console. After a throw or a syntax error, PowerShell itself exits with 1.
 */
const running = (file: string): string => `$ProgressPreference = 'SilentlyContinue'
$_porchOk = $null
& ${powerShellWord(file)} | Out-Default
$_porchRan = $?
[IO.File]::Delete(${powerShellWord(file)})
if ($null -eq $_porchOk) { $_porchOk = $_porchRan }
elseif ($LASTEXITCODE -eq 0 -and $Error.Count -and $Error[0].FullyQualifiedErrorId -like 'NativeCommandError*') { $_porchOk = $true }
if ($_porchOk) { exit 0 } elseif ($LASTEXITCODE) { exit $LASTEXITCODE } else { exit 1 }`;

/** At the first prompt, the history holds this script itself. */
const PROMPT = `if (Get-Module PSReadLine) { Set-PSReadLineOption -HistorySaveStyle SaveNothing }
function global:prompt {
  $entry = Get-History -Count 1
  $ran = if ($global:_porchPrompts -and $entry -and $entry.Id -ne $global:_porchLast) { $entry.CommandLine -replace '\\p{Cc}', ' ' } else { '' }
  $global:_porchLast = $entry.Id
  $global:_porchPrompts++
  $Host.UI.RawUI.WindowTitle = '${PROMPT_TITLE}' + $global:_porchPrompts + ';' + $ran.Substring(0, [Math]::Min(900, $ran.Length))
  'PS ' + (Split-Path -Leaf $PWD) + '> '
}`;

export interface Invocation {
  argv: [string, ...string[]];
  /** After its exit: whether the command was ended before it came to its own end. */
  wasCutShort(): boolean;
  removeFiles(): void;
}

export function shellOf(env: Record<string, string>): { shell: 'pwsh' | 'powershell'; path: string } {
  const [pwsh] = findPrograms(env, 'pwsh', ['.exe']);
  if (pwsh) return { shell: 'pwsh', path: pwsh };
  const system = process.env.SystemRoot ?? 'C:\\Windows';
  return { shell: 'powershell', path: join(system, 'System32/WindowsPowerShell/v1.0/powershell.exe') };
}

/**
 * With no command, an interactive shell. A command goes in a file, so no quoting touches it and it may have any length.
 * `mayPrompt` is false where nobody could answer `Read-Host`.
 */
export function invocationOf(
  { env, privateDir }: Pick<GuestContext, 'env' | 'privateDir'>,
  command: string | undefined,
  mayPrompt: boolean,
): Invocation {
  // An earlier command may have emptied the temporary folder.
  mkdirSync(privateDir, { recursive: true });
  const file = join(privateDir, `command-${randomUUID().slice(0, 8)}.ps1`);
  if (command !== undefined) writeFileSync(file, BOM + command + LAST_STATUS);
  const flags = [
    ...['-NoLogo', '-NoProfile', '-ExecutionPolicy', 'Bypass'],
    // Otherwise Windows PowerShell reads redirected input itself, and leaves none for the command.
    ...(command === undefined ? ['-NoExit'] : ['-InputFormat', 'None']),
    ...(mayPrompt ? [] : ['-NonInteractive']),
  ];
  return {
    argv: [
      shellOf(env).path,
      ...flags,
      '-Command',
      `${UTF8}\n${ENTER_FOLDER}\n${command === undefined ? PROMPT : running(file)}`,
    ],
    wasCutShort: () => existsSync(file),
    removeFiles: () => rmSync(file, { force: true }),
  };
}
