import { setImmediate as nextTurn } from 'node:timers/promises';
import type { GuestContext } from '../context';
import { sendSignal } from '../processes/table';
import { readListeners, socketCounts, socketsOfMarked } from './listeners';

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

interface PortSource {
  busyMs: number;
  idleMs: number;
  /** Undefined if nothing has changed. */
  scan(isBusy: boolean): number[] | undefined | Promise<number[] | undefined>;
}

/** Polls, since no system has an event for a new listener: often after a command or keystroke, and seldom otherwise. */
export function watchListeningPorts(context: GuestContext, filter: PortFilter): void {
  const source = context.ports ? askingHost(context) : readingProc(filter);
  if (!source) return;
  const { busyMs, idleMs, scan } = source;
  let reported = '';
  let busyLooksLeft = 0;
  let isScanning = false;
  let timer: NodeJS.Timeout | undefined;
  const lookIn = (ms: number): void => {
    clearTimeout(timer);
    timer = setTimeout(() => void look(), ms).unref();
  };

  async function look(): Promise<void> {
    isScanning = true;
    const found = await scan(busyLooksLeft > 0);
    // The answer's own `data` event is over by the next turn.
    await nextTurn();
    isScanning = false;
    if (found) {
      const ports = [...new Set(found)].filter((port) => !filter.ignored.includes(port));
      ports.sort((a, b) => a - b).splice(MOST_PORTS);
      if (ports.join() !== reported) context.host.notify('network.listening', { ports });
      reported = ports.join();
    }
    if (busyLooksLeft > 0) busyLooksLeft--;
    lookIn(busyLooksLeft > 0 ? busyMs : idleMs);
  }

  lookIn(idleMs);
  // The companion's stream carries every command and keystroke, and also its answers to these polls.
  process.stdin.on('data', () => {
    if (isScanning) return;
    if (busyLooksLeft === 0) lookIn(busyMs);
    busyLooksLeft = BUSY_POLLS;
  });
}

function readingProc({ ignored, ownerMark }: PortFilter): PortSource | undefined {
  if (!socketCounts()) return undefined;
  let counts = '';
  let looks = 0;
  let ports: number[] = [];
  let isOurs = new Map<string, boolean>();

  function scan(isBusy: boolean): number[] | undefined {
    const before = counts;
    counts = socketCounts();
    const mayHaveSwapped = ++looks % POLLS_PER_FULL_SCAN === 0 || isBusy;
    if (counts === before && !(mayHaveSwapped && (ports.length > 0 || ownerMark))) return undefined;
    const listeners = readListeners().filter(({ port }) => !ignored.includes(port));
    if (ownerMark && listeners.some(({ inode }) => !isOurs.has(inode))) {
      const ours = socketsOfMarked(ownerMark);
      isOurs = new Map(listeners.map(({ inode }) => [inode, ours.has(inode)]));
    }
    return (ports = listeners.filter(({ inode }) => !ownerMark || isOurs.get(inode)).map(({ port }) => port));
  }

  return { busyMs: 300, idleMs: 5000, scan };
}

/** Each look costs the host a run of `lsof`, so there are fewer. A process is the sandbox's if it can be signalled. */
function askingHost({ host }: GuestContext): PortSource {
  return {
    busyMs: 1000,
    idleMs: 10_000,
    async scan() {
      const listeners = await host.request('system.listeners', {}).catch(() => undefined);
      return listeners?.filter(({ pid }) => sendSignal(pid, 0)).map(({ port }) => port);
    },
  };
}
