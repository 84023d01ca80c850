// Windows PowerShell has no `&` to end a command with, and its own jobs end with the shell that started them.

/** Starts the command in a second PowerShell on the same console, which outlives this one, and names it `$started`. */
export function startInBackground(command: string): string {
  const script = `${command}\n\n;if (-not $?) { exit $(if ($LASTEXITCODE) { $LASTEXITCODE } else { 1 }) }`;
  const encoded = Buffer.from(script, 'utf16le').toString('base64');
  const args = `-NoProfile -ExecutionPolicy Bypass -OutputFormat Text -EncodedCommand ${encoded}`;
  // The exit code is kept only for a process whose handle has been asked for.
  return `$started = Start-Process -PassThru -NoNewWindow (Get-Process -Id $PID).Path '${args}'\n$null = $started.Handle`;
}

/** A program that puts itself in the background exits with 0, which is no failure. */
export const EXIT_IF_FAILED = 'if ($started.HasExited -and $started.ExitCode) { exit $started.ExitCode }';
