// micromamba installs conda-forge's programs. Debian 12 has no package of it, so it comes from its makers' releases.
import { createHash } from 'node:crypto';
import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { devDir, findProgram } from './run.mjs';

const RELEASE = 'https://github.com/mamba-org/micromamba-releases/releases/latest/download';
const PLATFORMS = {
  'linux-x64': 'linux-64',
  'linux-arm64': 'linux-aarch64',
  'darwin-x64': 'osx-64',
  'darwin-arm64': 'osx-arm64',
};
const OWN_COPY = join(devDir('micromamba'), 'micromamba');

export function findMicromamba() {
  return findProgram('micromamba') ?? findProgram(OWN_COPY);
}

/** Gives its path. */
export async function ensureMicromamba() {
  const found = findMicromamba();
  if (found) return found;
  const platform = PLATFORMS[`${process.platform}-${process.arch}`];
  const url = `${process.env.MICROMAMBA_MIRROR || RELEASE}/micromamba-${platform}`;
  const [program, checksum] = await Promise.all([url, `${url}.sha256`].map(download));
  if (!checksum.includes(createHash('sha256').update(program).digest('hex'))) {
    throw new Error(`${url} does not match its checksum. Try again.`);
  }
  mkdirSync(dirname(OWN_COPY), { recursive: true });
  writeFileSync(`${OWN_COPY}.part`, program, { mode: 0o755 });
  renameSync(`${OWN_COPY}.part`, OWN_COPY);
  return OWN_COPY;
}

async function download(url) {
  try {
    const response = await fetch(url);
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return Buffer.from(await response.arrayBuffer());
  } catch (error) {
    const fix = 'Put micromamba on PATH, or set MICROMAMBA_MIRROR to a copy of that release.';
    throw new Error(`Cannot download ${url}: ${(error.cause ?? error).message}. ${fix}`);
  }
}
