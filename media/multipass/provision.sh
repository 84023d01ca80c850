#!/bin/bash
# Readies a new Multipass instance, as root: provision.sh UPLOADS [PACKAGE…]
set -eu
uploads=$1
shift
runtime=/.sandporch/runtime

# Sandboxes lie over the system's folders, which must not change under them.
if [ -d /run/systemd/system ]; then
  systemctl disable --now apt-daily.timer apt-daily-upgrade.timer >/dev/null 2>&1 || :
fi
if [ $# -gt 0 ]; then
  export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
  apt-get -qq update
  apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends -- "$@"
fi
useradd --user-group --no-create-home --home-dir /home/sandporch --shell /bin/bash sandporch

tar -xf "$uploads/node.tar" -C /usr/local --strip-components=1 --no-same-owner
mkdir -p "$runtime"
tar -xf "$uploads/helper.tar" -C "$runtime" --strip-components=1 --no-same-owner
/usr/local/bin/node -e "$(cat "$runtime/collect.js")" "$runtime" "$runtime"/prebuilds/*/pty.node
chmod -R a+rX /.sandporch
rm -r "$uploads"
