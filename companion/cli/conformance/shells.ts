// The commands of the checks, for each system that a guest can have.
import { shellWord } from '../../protocol/shell';
import { powerShellWord } from '../../protocol/guest/windows';

/** A process that stays for a while. Its number is on its command line, and on no other. */
export type Job = number;

export interface Shell {
  /** Prints the system's name and version. */
  system: string;
  /** Succeeds if the program is there. */
  has(program: string): string;
  /** Prints a line, another to standard error, and exits with 3. */
  failLoudly(line: string, errorLine: string): string;
  /** Prints the numbers from 1, one a line. */
  countTo(last: number): string;
  folder: string;
  /** Leaves the project and sets the variable that `variable` prints. */
  wander: string;
  variable: string;
  environments: string;
  /** Paths are relative, or start with `~/`. The text is plain ASCII. */
  write(path: string, text: string): string;
  read(path: string): string;
  remove(path: string): string;
  sha256(path: string): string;
  /** Prints those of these paths that exist. */
  existing(paths: string[]): string;
  /** Prints the body, a space and the status. With `viaProxy`, even a loopback address goes to the proxy. */
  fetch(url: string, route?: 'viaProxy' | 'direct'): string;
  /** Prints `Name 42?`, reads a name and greets it. */
  ask: string;
  /** Prints `waiting 42`, and waits for a line. */
  wait: string;
  /** Runs the job until it is killed, and beside it a second that has left the command's session. */
  runStubborn(job: Job): string;
  background(job: Job): string;
  /** Prints how many such jobs run, where the sandbox has a process table of its own. */
  count(job: Job): string;
  /** A project whose `sum` subtracts, its check, and the text that mends it. */
  task: { file: string; broken: string; mended: string; checkFile: string; checkText: string; check: string };
}

export const sleepCommand = (job: Job): string => `sleep 300.${job}`;

/** macOS has no `setsid` program. */
export const detached = (command: string): string =>
  `$(command -v setsid || echo perl -MPOSIX -e 'setsid;exec@ARGV') ${command}`;

const posixPath = (path: string): string => (path.startsWith('~/') ? `~/${shellWord(path.slice(2))}` : shellWord(path));

/** Plain POSIX, so that it runs on a Mac and in any image. */
export const POSIX: Shell = {
  system: `echo $(sed -n 's/^PRETTY_NAME="*\\([^"]*\\).*/\\1,/p' /etc/os-release 2>/dev/null) $(uname -srm)`,
  has: (program) => `command -v ${program}`,
  failLoudly: (line, errorLine) => `echo ${shellWord(line)}; echo ${shellWord(errorLine)} >&2; exit 3`,
  countTo: (last) => `seq ${last}`,
  folder: 'pwd',
  wander: 'export LEFT=over; cd /',
  variable: 'echo "[$LEFT]"',
  environments: `{ env; cat /proc/[0-9]*/environ; } 2>/dev/null | tr '\\0' '\\n' | sort -u`,
  write: (path, text) => `echo ${shellWord(text)} >${posixPath(path)}`,
  read: (path) => `cat ${posixPath(path)}`,
  remove: (path) => `rm ${posixPath(path)}`,
  sha256: (path) => `$(command -v sha256sum || echo shasum -a 256) <${posixPath(path)}`,
  existing: (paths) => `for path in ${paths.map(posixPath).join(' ')}; do [ ! -e "$path" ] || echo "$path"; done`,
  fetch: (url, route) =>
    `curl -sS -m 20 ${route ? `--noproxy '${route === 'direct' ? '*' : ''}' ` : ''}-w ' %{http_code}' ${url}`,
  ask: 'printf "Name $((40 + 2))? "; read -r name; echo "Hello, $name"',
  wait: 'echo "waiting $((6 * 7))"; read -r line',
  runStubborn: (job) => `${detached(sleepCommand(job))} & trap '' TERM; ${sleepCommand(job)}`,
  background: (job) => `nohup ${sleepCommand(job)} >/dev/null 2>&1 &`,
  count: (job) => `cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' '\\n' | grep -cx '300[.]${job}' || true`,
  task: {
    file: 'sum.sh',
    broken: 'echo $(($1 - $2))',
    mended: 'echo $(($1 + $2))',
    checkFile: 'check.sh',
    checkText: '[ "$(sh sum.sh 2 3)" = 5 ]',
    check: 'sh check.sh',
  },
};

const windowsPath = (path: string): string =>
  path.startsWith('~/') ? `(Join-Path $HOME ${powerShellWord(path.slice(2))})` : powerShellWord(path);
const ping = (job: Job): string => `Start-Process ping.exe -WindowStyle Hidden -ArgumentList '-n ${job} 127.0.0.1'`;

/** For Windows PowerShell 5.1 and later. */
export const POWERSHELL: Shell = {
  system: '"$([Environment]::OSVersion.VersionString), PowerShell $($PSVersionTable.PSVersion)"',
  has: (program) => `if (-not (Get-Command ${program}.exe -ErrorAction Ignore)) { exit 1 }`,
  failLoudly: (line, errorLine) =>
    `[Console]::Out.WriteLine(${powerShellWord(line)}); [Console]::Error.WriteLine(${powerShellWord(errorLine)}); exit 3`,
  countTo: (last) => `[Console]::Out.WriteLine((1..${last}) -join [Environment]::NewLine)`,
  folder: "$PWD.Path -replace '^[A-Z]:' -replace '\\\\', '/'",
  wander: "$env:LEFT = 'over'; Set-Location /",
  variable: '"[$env:LEFT]"',
  environments: 'Get-ChildItem env: | ForEach-Object { "$($_.Name.ToUpper())=$($_.Value)" }',
  write: (path, text) =>
    `Set-Content -NoNewline -Encoding ascii -LiteralPath ${windowsPath(path)} (${powerShellWord(text)} + [char]10)`,
  read: (path) => `Get-Content -LiteralPath ${windowsPath(path)}`,
  remove: (path) => `Remove-Item -LiteralPath ${windowsPath(path)}`,
  sha256: (path) => `(Get-FileHash -LiteralPath ${windowsPath(path)}).Hash.ToLower()`,
  existing: (paths) => `@(${paths.map(windowsPath).join(', ')}) | Where-Object { Test-Path -LiteralPath $_ }`,
  // Windows PowerShell drops an empty argument, so a name that matches no host stands for the empty list.
  fetch: (url, route) =>
    `curl.exe -sS -m 20 ${route ? `--noproxy '${route === 'direct' ? '*' : 'none.invalid'}' ` : ''}-w ' %{http_code}' ${url}`,
  ask: '[Console]::Write("Name $(40 + 2)? "); "Hello, $([Console]::ReadLine())"',
  wait: '"waiting $(6 * 7)"; Start-Sleep 300',
  runStubborn: (job) => `${ping(job)}; ping.exe -n ${job} 127.0.0.1`,
  background: ping,
  count: (job) =>
    `@(Get-CimInstance Win32_Process -Filter "Name='ping.exe'" | Where-Object CommandLine -match ' ${job} ').Count`,
  task: {
    file: 'sum.ps1',
    broken: '$args[0] - $args[1]',
    mended: '$args[0] + $args[1]',
    checkFile: 'check.ps1',
    checkText: 'if ((./sum.ps1 2 3) -ne 5) { exit 1 }; exit 0',
    check: './check.ps1',
  },
};

/** Only PowerShell has this variable. Any other shell prints the rest of the word. */
export const ASK_SHELL = 'echo $PSVersionTable.PSEdition';
export const shellOf = (answer: string): Shell => (/^(Desktop|Core)$/.test(answer) ? POWERSHELL : POSIX);
