import { existsSync, readFileSync } from 'node:fs';
import { type } from 'node:os';
import { delimiter, join } from 'node:path';
import type { GuestFacts } from '../protocol/guest';

export const COMMON_TOOLS = 'git node npm pnpm yarn python3 pip uv cargo go java make cc curl rg'.split(' ');

export function unixFacts(env: Record<string, string>): GuestFacts {
  const folders = (env.PATH ?? '').split(delimiter);
  return {
    system: `${systemName().slice(0, 150)}, ${process.arch}`,
    tools: COMMON_TOOLS.filter((tool) => folders.some((folder) => existsSync(join(folder, tool)))),
  };
}

function systemName(): string {
  try {
    return /^PRETTY_NAME="?([^"\n]+)/m.exec(readFileSync('/etc/os-release', 'utf8'))?.[1] ?? type();
  } catch {
    return type();
  }
}
