import { readListeners, socketCounts, socketsOfMarked } from './listeners';

const BUSY_INTERVAL_MS = 300;
const IDLE_INTERVAL_MS = 5000;
/** How many fast polls follow the companion's last message. */
const BUSY_POLLS = 15;
/** One port may close as another opens, leaving the counts equal. So a full scan is forced this often. */
const POLLS_PER_FULL_SCAN = 12;
const MOST_PORTS = 100;

export interface PortFilter {
  ignored: number[];
  /** Where the network is shared, only processes that have this in their environment are the session's. */
  ownerMark?: string;
}

/** Polls, since Linux has no event for a new listener: often after a command or keystroke, and seldom otherwise. */
export function watchListeningPorts({ ignored, ownerMark }: PortFilter, report: (ports: number[]) => void): void {
  if (!socketCounts()) return;
  let counts = '';
  let reported = '';
  let looks = 0;
  let busyLooksLeft = 0;
  let isOurs = new Map<string, boolean>();
  let timer = setTimeout(look, IDLE_INTERVAL_MS).unref();

  function scan(): number[] {
    const listeners = readListeners().filter(({ port }) => !ignored.includes(port));
    if (ownerMark && listeners.some(({ inode }) => !isOurs.has(inode))) {
      const ours = socketsOfMarked(ownerMark);
      isOurs = new Map(listeners.map(({ inode }) => [inode, ours.has(inode)]));
    }
    const ports = listeners.filter(({ inode }) => !ownerMark || isOurs.get(inode)).map(({ port }) => port);
    return [...new Set(ports)].sort((a, b) => a - b).slice(0, MOST_PORTS);
  }

  function look(): void {
    const [before, wasBusy] = [counts, busyLooksLeft > 0];
    counts = socketCounts();
    const mayHaveSwapped = ++looks % POLLS_PER_FULL_SCAN === 0 || wasBusy;
    if (counts !== before || (mayHaveSwapped && (reported || ownerMark))) {
      const ports = scan();
      if (ports.join() !== reported) report(ports);
      reported = ports.join();
    }
    if (wasBusy) busyLooksLeft--;
    timer = setTimeout(look, busyLooksLeft > 0 ? BUSY_INTERVAL_MS : IDLE_INTERVAL_MS).unref();
  }

  // The companion's stream carries every command and keystroke.
  process.stdin.on('data', () => {
    if (busyLooksLeft === 0) {
      clearTimeout(timer);
      timer = setTimeout(look, BUSY_INTERVAL_MS).unref();
    }
    busyLooksLeft = BUSY_POLLS;
  });
}
