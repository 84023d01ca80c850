import { existsSync } from 'node:fs';
import { delimiter, isAbsolute, join } from 'node:path';
import type { Environment } from '../../protocol/shapes';
import { layOver } from '../../protocol/variables';

const PROGRAM_EXTENSIONS = ['.exe', '.cmd', '.bat', '.com'];

/** Git runs these in its own Unix shell. For the other two, nothing means no pager. */
export const NO_WAITING = { GIT_PAGER: 'cat', GIT_EDITOR: 'true', GH_PAGER: '', AWS_PAGER: '' };

/** The helper's own, under the session's. Shared code looks for `PATH` and `HOME`, where Windows has `Path` and none. */
export function environmentWith(own: Environment): Environment {
  const base = {
    HOME: process.env.USERPROFILE ?? '',
    // Python would write the legacy code page into a pipe, which PowerShell is told to read as UTF-8.
    PYTHONIOENCODING: 'utf-8',
    // Otherwise each command would call Microsoft, and the user would be asked about that request.
    POWERSHELL_TELEMETRY_OPTOUT: '1',
    POWERSHELL_UPDATECHECK: 'Off',
    DOTNET_CLI_TELEMETRY_OPTOUT: '1',
    ...withUpperCasePath(process.env as Environment),
  };
  return layOver(base, withUpperCasePath(own));
}

function withUpperCasePath(env: Environment): Environment {
  return Object.fromEntries(Object.entries(env).map(([name, value]) => [/^path$/i.test(name) ? 'PATH' : name, value]));
}

/** Names that differ only in case are one variable. The last wins, where Node would keep the first in sorted order. */
export function withoutDuplicates(env: Environment): Environment {
  return Object.fromEntries(new Map(Object.entries(env).map((entry) => [entry[0].toUpperCase(), entry])).values());
}

/** Each program of this name on PATH. */
export function findPrograms(env: Environment, name: string, extensions = PROGRAM_EXTENSIONS): string[] {
  return (env.PATH ?? '')
    .split(delimiter)
    .map((folder) => folder.replaceAll('"', ''))
    .filter((folder) => isAbsolute(folder))
    .flatMap((folder) => extensions.map((extension) => join(folder, name + extension)))
    .filter((path) => existsSync(path));
}
