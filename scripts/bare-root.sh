#!/usr/bin/env bash
# Runs a shell command in a clone of HEAD, in a new Debian root that has only Node and git. Needs root and mmdebstrap.
#   scripts/bare-root.sh 'npm start && npm test'
set -euo pipefail
command=${1:?Give the command to run, such as "npm start".}
checkout=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
root=$(mktemp -d /var/tmp/sandporch-bare-XXXXXX)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"

mmdebstrap --quiet --variant=apt --include=git,ca-certificates,mount bookworm "$root"
cp "$(node -p process.execPath)" "$root/usr/bin/node"
cp -a "$(dirname "$(readlink -f "$(command -v npm)")")/.." "$root/usr/lib/npm"
for program in npm npx; do ln -s "../lib/npm/bin/$program-cli.js" "$root/usr/bin/$program"; done
git clone --quiet --no-hardlinks "$checkout" "$root/root/sandporch"

# It reaches the package registries as this machine does, and what it installs starts no service.
cp /etc/hosts /etc/resolv.conf "$root/etc/"
cp /etc/ssl/certs/ca-certificates.crt "$root/etc/host-certificates.crt"
cp -r /usr/local/share/ca-certificates "$root/usr/local/share/"
chroot "$root" update-ca-certificates >/dev/null
printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
chmod +x "$root/usr/sbin/policy-rc.d"

# Not chroot, under which the kernel refuses the user namespaces that a sandbox needs.
unshare --mount --pid --fork --kill-child bash -ec '
  mount --bind "$1" "$1"
  cd "$1"
  mount -t proc proc proc
  for dir in dev sys; do mount --rbind "/$dir" "$dir"; done
  pivot_root . mnt
  umount --lazy /mnt
  cd /root/sandporch
  env -i HOME=/root PATH=/usr/sbin:/usr/bin NODE_EXTRA_CA_CERTS=/etc/host-certificates.crt \
    CI="$CI" MICROMAMBA_MIRROR="$MICROMAMBA_MIRROR" bash -ec "$2"
' bash "$root" "$command"
