// What runs in a container beside the helper.
import { HELPER_COMMAND, RUNTIME_NODE } from '../runtime';
import type { User } from './arguments';

const DEFAULTS = `export PATH="\${PATH:-/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin}"
export LANG="\${LANG:-C.UTF-8}"`;

/**
 * The container's first process. Its arguments are the home folder and the helper's command. While it waits for the helper, the shell
 * collects orphans, so the engine needs no init. Some images keep caches where this user cannot write.
 */
export const INIT = `${DEFAULTS}
PATH="$PATH:$1/.local/bin"
[ -z "$CARGO_HOME" ] || [ -w "$CARGO_HOME" ] || export CARGO_HOME="$1/.cargo"
[ -z "$GOPATH" ] || [ -w "$GOPATH" ] || export GOPATH="$1/go"
shift
"$@"
exit $?`;

export const CANNOT_WRITE = 'the shared folders are not writable';

/** Goes before INIT. An engine that shifts owners would otherwise give a session in which every write fails. */
export const REQUIRE_WRITABLE = `[ -w "$1" ] || { echo '${CANNOT_WRITE}' >&2; exit 1; }`;

/** The helper's command in a container that starts as root. Changing user drops its capabilities permanently. */
export function helperAs({ uid, gid }: User): string[] {
  const bundle = JSON.stringify(HELPER_COMMAND.at(-1));
  const script = `process.setgroups([]); process.setgid(${gid}); process.setuid(${uid}); require(${bundle})`;
  return [...HELPER_COMMAND.slice(0, -1), '-e', script];
}

/** Chowns folders to a user and group, given as arguments. It follows no symlink and skips the user's own files. */
const RESTORE_OWNER = `
const fs = require("fs");
const [uid, gid] = process.argv.slice(1, 3).map(Number);
const left = process.argv.slice(3).map((dir) => Buffer.from(dir));
for (let path; (path = left.pop()); ) {
  try {
    const stats = fs.lstatSync(path);
    if (stats.uid !== uid) fs.lchownSync(path, uid, gid);
    if (!stats.isDirectory()) continue;
    for (const name of fs.readdirSync(path, "buffer")) left.push(Buffer.concat([path, Buffer.from("/"), name]));
  } catch {}
}`;

/** Root's helper. The arguments are those of RESTORE_OWNER. With SUDO_UID, git trusts that user's repository. */
export const AS_ROOT = `${DEFAULTS}
export SUDO_UID="$1"
${HELPER_COMMAND.join(' ')}
exec ${RUNTIME_NODE} -e '${RESTORE_OWNER}' "$@"`;

/** Adds the user to /etc/passwd, which ssh, PostgreSQL and others require. The arguments are user, group and home. */
export const ADD_USER = `while IFS=: read -r _ _ id _; do [ "$id" != "$1" ] || exit 0; done </etc/passwd
echo "sandporch:x:$1:$2::$3:/bin/sh" >>/etc/passwd`;
