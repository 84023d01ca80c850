import { SandporchError } from '../../protocol/errors';
import type { GuestLink } from '../../protocol/guest';

/** Multipass itself connects here, so it is known to be open. */
const SSH_PORT = 22;
const PASSED = 'isolated';

/** Prints what is wrong, or PASSED. It uses only the shell, so no PATH or missing program can change its answer. */
const PROBE = `fail() { printf '%s' "$1" >&2; exit; }
while read -r device _; do [ "$device" = Iface ] || fail "it has a route through $device"; done </proc/net/route
[ ! -e /proc/net/if_inet6 ] || while read -r _ _ _ _ _ device; do
  [ "$device" = lo ] || fail "it has an IPv6 address on $device"
done </proc/net/if_inet6
for path in /run/snapd.socket /run/systemd /run/dbus /run/docker.sock /var/snap /home/ubuntu/.ssh /srv/sandporch; do
  [ ! -e "$path" ] || fail "it can see $path"
done
while read -r name value _; do
  case $name$value in
    Uid:0) fail 'it is root' ;;
    Groups:?*) fail 'it is in a further group' ;;
    CapBnd:*[!0]*) fail 'it can have capabilities' ;;
    NoNewPrivs:1) locked=1 ;;
  esac
done </proc/self/status
[ -n "$locked" ] || fail 'it can gain privileges'
printf ${PASSED} >&2`;

/** Throws unless a command is cut off from the instance's network, daemons and root. It runs before any file is sent. */
export async function requireIsolated(guest: GuestLink, instanceAddress: string): Promise<void> {
  const channel = guest.openChannel().resume();
  const [{ errors }, { reached }] = await Promise.all([
    guest.request('process.pipe', { command: PROBE, channel: channel.id }).finally(() => channel.destroy()),
    guest.request('network.probe', { host: instanceAddress, port: SSH_PORT }),
  ]);
  // A shell may first complain of the locale.
  const answer = errors.split('\n').at(-1);
  if (!reached && answer === PASSED) return;
  const cause = reached ? 'it can connect past the proxy' : answer || 'its probe gave no answer';
  throw new SandporchError(
    'setup',
    `The sandbox in the Multipass instance is not isolated: ${cause}. Nothing was run in it. Use one of Ubuntu's own images.`,
  );
}
