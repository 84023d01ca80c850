import { createHash } from 'node:crypto';
import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { devDir } from './engines';

/** Shell scripts that write a root file system to the tar file `$1`. Neither has Node, and nothing is pulled. */
const RECIPES = {
  debian: `mmdebstrap --quiet --format=tar --variant=essential --include=git,curl,procps,libstdc++6 \\
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \\
    --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt=force-unsafe-io bookworm "$1"`,
  /** The programs of an Ubuntu cloud image that a Multipass instance is used for. */
  server: `mmdebstrap --quiet --format=tar --variant=apt --include=git,curl,procps,sudo,iproute2,mount,passwd \\
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \\
    --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt=force-unsafe-io bookworm "$1"`,
  /** No C library, no /etc and no /tmp. */
  busybox: `mkdir -p "$1.d/bin" && cd "$1.d" && cp "$(command -v busybox)" bin/
    for name in $(bin/busybox --list); do [ -e "bin/$name" ] || ln -s busybox "bin/$name"; done
    tar -cf "$1" bin && rm -r "$1.d"`,
  noShell: 'tar -cf "$1" -C /etc debian_version',
};

export type TestImage = keyof typeof RECIPES;

/** The tar file of a test image. It is made once for each recipe, also when two test files ask at once. */
export async function imageTar(name: TestImage) {
  const dir = devDir('images');
  const file = join(dir, `${name}-${createHash('sha256').update(RECIPES[name]).digest('hex').slice(0, 12)}.tar`);
  if (existsSync(file)) return file;
  mkdirSync(dir, { recursive: true });
  const once = '[ -e "$1" ] || { sh -ec "$0" sh "$1.part" && mv "$1.part" "$1"; }';
  await execa('flock', [`${file}.lock`, 'sh', '-c', once, RECIPES[name], file]);
  return file;
}
