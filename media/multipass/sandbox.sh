#!/bin/bash
# The sandboxes of a Multipass instance. Root runs this there.
#
# The instance has an open network, a user with sudo, and daemons that would act for a caller, such as snapd and
# systemd-resolved. So a sandbox has a network with only a loopback, and a root folder without /run or anyone's home.
#
#   sandbox.sh start ID PROJECT_IN_BASE64 MEMORY_MB PROCESSES CPU_MICROSECONDS COMMAND…   (0 is no limit)
#   sandbox.sh root ID PROJECT_IN_BASE64 COMMAND…
#   sandbox.sh stop ID
set -eu
umask 022
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
action=$1 id=$2
shift 2
box=/srv/sandporch/$id
root=$box/root
group=/sys/fs/cgroup/sandporch-$id

# Enough to install packages. Without sys_admin, net_admin and mknod, root cannot leave either.
CAPABILITIES=-all,+audit_write,+chown,+dac_override,+fowner,+fsetid,+kill,+net_bind_service
CAPABILITIES+=,+setfcap,+setgid,+setpcap,+setuid,+sys_chroot

set_limits() {
  [ "$1$2$3" != 000 ] || return 0
  echo +memory +pids +cpu >/sys/fs/cgroup/cgroup.subtree_control
  mkdir "$group"
  [ "$1" = 0 ] || echo "$1M" >"$group/memory.max"
  [ "$1" = 0 ] || [ ! -e "$group/memory.swap.max" ] || echo 0 >"$group/memory.swap.max"
  [ "$2" = 0 ] || echo "$2" >"$group/pids.max"
  [ "$3" = 0 ] || echo "$3 100000" >"$group/cpu.max"
}

join_group() {
  [ ! -d "$group" ] || echo $$ >"$group/cgroup.procs"
}

# Every mount is made before the first command runs, so none can be led astray by a link.
build_root() {
  mkdir -p "$root"/{.sandporch,dev,home,mnt,proc,root,run/lock,srv,sys,tmp}
  mount --bind "$root" "$root"
  for name in bin etc lib lib32 lib64 libx32 opt sbin usr var; do
    if [ -L "/$name" ]; then
      cp -P "/$name" "$root"
    elif [ -d "/$name" ]; then
      mkdir -p "$root/$name" "$box"/{upper,work}/"$name"
      mount -t overlay -o "lowerdir=/$name,upperdir=$box/upper/$name,workdir=$box/work/$name" overlay "$root/$name"
    fi
  done
  rm -rf "$root"/{etc/ssh/ssh_host_*,etc/sudoers.d/90-cloud-init-users,var/lib/cloud,var/snap,var/tmp}
  install -d -m 1777 "$root"/{tmp,var/tmp,run/lock}
  install -d -m 700 "$root/root"
  install -d -o sandporch -g sandporch "$root/home/sandporch"
  printf '127.0.0.1 localhost sandporch\n::1 localhost ip6-localhost\n' >"$root/etc/hosts"
  mount --bind -o ro /.sandporch "$root/.sandporch"
  mount -t sysfs -o ro,nosuid,nodev,noexec sysfs "$root/sys"

  mount -t tmpfs -o mode=755,nosuid tmpfs "$root/dev"
  cp -a /dev/{null,zero,full,random,urandom,tty,fd,stdin,stdout,stderr} "$root/dev"
  mkdir "$root/dev/pts"
  install -d -m 1777 "$root/dev/shm"
  mount -t devpts -o newinstance,ptmxmode=666,mode=620 devpts "$root/dev/pts"
  ln -s pts/ptmx "$root/dev/ptmx"
}

# Runs a script in the sandbox as a root with few capabilities. When it ends, so does all that it started.
confined() {
  # This process stays behind in the outer mount namespace, for `root` to join.
  exec unshare --pid --fork unshare --mount "$0" enter "$id" "$@"
}

case $action in
  start)
    mkdir -p "$box"
    chmod 700 "$box"
    echo $$ >"$box/pid"
    set_limits "$2" "$3" "$4"
    exec unshare --mount --net --uts --ipc "$0" build "$id" "$1" "${@:5}"
    ;;
  build)
    ip link set lo up
    hostname sandporch
    build_root
    join_group
    confined 'mkdir -p "$project" && chown sandporch: "$project" || exit
      export HOME=/home/sandporch USER=sandporch LOGNAME=sandporch
      exec setpriv --reuid=sandporch --regid=sandporch --clear-groups --bounding-set=-all "$@"' "$@"
    ;;
  root)
    join_group
    # These are the namespaces around the sandbox, where the programs are still the instance's own.
    exec nsenter --target "$(cat "$box/pid")" --mount --net --uts --ipc "$0" join "$id" "$@"
    ;;
  join)
    # With SUDO_UID, git trusts that user's repository.
    confined 'HOME=/home/sandporch SUDO_UID=$(id -u sandporch) "$@"
      find "$project" /home/sandporch /tmp /var/tmp -mindepth 1 ! -user sandporch -exec chown -h sandporch: {} +' "$@"
    ;;
  enter)
    mount -t proc -o nosuid,nodev,noexec proc "$root/proc"
    for path in "$root"/proc/{sys,sysrq-trigger,irq,bus,fs}; do
      [ ! -e "$path" ] || mount --bind -o ro "$path" "$path"
    done
    # The sandbox's root covers the instance's, so `..` leads nowhere. This process keeps the old one until chroot,
    # which lets it drop its capabilities before it runs any program of the sandbox.
    cd "$root"
    mount --no-canonicalize --move . /
    # While a whole /proc is mounted anywhere, a user namespace may mount another without the read-only parts.
    umount --lazy --no-canonicalize /sys /proc
    exec setpriv --no-new-privs --inh-caps=-all --bounding-set="$CAPABILITIES" env -i PATH="$PATH" chroot . \
      /bin/sh -c "project=\$1; shift; $1" sh "$(printf %s "$2" | base64 -d)" "${@:3}"
    ;;
  stop)
    # Its child is the sandbox's first process. The pid may be another's by now.
    pid=$(cat "$box/pid")
    if grep -qszxF -- "$id" "/proc/$pid/cmdline"; then pkill -KILL --parent "$pid" || :; fi
    for _ in {1..50}; do
      { [ ! -d "$group" ] || rmdir "$group"; } && rm -rf --one-file-system "$box" && exit
      sleep 0.1
    done 2>/dev/null
    exit 1
    ;;
esac
