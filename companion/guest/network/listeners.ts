import { readdirSync, readFileSync, readlinkSync } from 'node:fs';

export interface Listener {
  port: number;
  inode: string;
}

const LISTEN = '0A';
/** 0.0.0.0, 127.0.0.1, ::, ::1 and ::ffff:127.0.0.1, in /proc's notation. */
const LOOPBACK_ADDRESSES = /^(0+|0100007F|0{24}01000000|0{16}FFFF00000100007F)$/;

/** The kernel walks a table of the whole machine's connections for this, which takes milliseconds. */
export function readListeners(): Listener[] {
  const rows = `${read('/proc/net/tcp')}${read('/proc/net/tcp6')}`.split('\n');
  return rows.flatMap((row) => {
    const fields = row.trim().split(/\s+/);
    const [address = '', port = ''] = fields[1]?.split(':') ?? [];
    if (fields[3] !== LISTEN || !LOOPBACK_ADDRESSES.test(address)) return [];
    return [{ port: parseInt(port, 16), inode: fields[9] ?? '' }];
  });
}

/** How many TCP sockets are in use, which is cheap to ask. Empty where there is no /proc. */
export function socketCounts(): string {
  return `${read('/proc/net/sockstat')}${read('/proc/net/sockstat6')}`.match(/TCP6?: inuse \d+/g)?.join() ?? '';
}

/** The inodes of the sockets held by processes that have `mark` in their environment. */
export function socketsOfMarked(mark: string): Set<string> {
  const marked = list('/proc').filter((pid) => /^\d+$/.test(pid) && read(`/proc/${pid}/environ`).includes(mark));
  const links = marked.flatMap((pid) =>
    list(`/proc/${pid}/fd`).map((fd) => orElse('', () => readlinkSync(`/proc/${pid}/fd/${fd}`))),
  );
  return new Set(links.flatMap((link) => /^socket:\[(\d+)\]$/.exec(link)?.[1] ?? []));
}

function read(path: string): string {
  return orElse('', () => readFileSync(path, 'utf8'));
}

function list(path: string): string[] {
  return orElse([], () => readdirSync(path));
}

/** Ignores errors: processes exit while /proc is being read, and other users' entries are unreadable. */
function orElse<T>(fallback: T, attempt: () => T): T {
  try {
    return attempt();
  } catch {
    return fallback;
  }
}
