// What the host needs to know of the helper on Windows (10 1809 or later, x64). Commands, `process.pipe` and the
// prelude are PowerShell there: `pwsh` if it is on PATH, and else Windows PowerShell.

export const WINDOWS_BUNDLE = 'guest-windows.cjs';
/** The first process on each command's console. */
export const WINDOWS_LEADER = 'console-leader.cjs';
/** The helper's files in `dist`. They keep these relative paths in the guest, and need only a node.exe, 20 or later. */
export const WINDOWS_HELPER_FILES = [WINDOWS_BUNDLE, WINDOWS_LEADER, 'prebuilds/win32-x64/koffi.node'];

/**
 * The arguments of node.exe, for a helper whose files are in `dir`. It must run elevated, since the virtio driver gives
 * a port only to administrators, and in the desktop's session if its programs are to show windows. It waits for the port
 * and for the host, and exits once a host that was there has been gone for half a minute.
 */
export function windowsHelperArguments(dir: string, portName: string): string[] {
  return [`${dir}\\${WINDOWS_BUNDLE}`, `\\\\.\\Global\\${portName}`];
}

/**
 * The host keeps to POSIX paths. The helper puts an absolute one on the drive that it was started in, so `/work/app` is
 * `C:\work\app`. It also takes paths as Windows writes them, and the relative paths that it sends have slashes.
 */
export function toWindowsPath(path: string, drive = 'C:'): string {
  return (/^[/\\](?![/\\])/.test(path) ? drive + path : path).replaceAll('/', '\\');
}

/** Text as one literal in PowerShell, which also takes curly quotes for quotes. */
export function powerShellWord(text: string): string {
  return `'${text.replace(/['\u2018-\u201b]/g, '$&$&')}'`;
}
