// What is sent into a sandbox so that its test runners report.
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { GuestMethods } from '../../protocol/guest';
import type { HookSettings } from '../../protocol/guest/recording';
import type { Params } from '../../protocol/link/methods';
import type { RecordRequest } from './types';

/**
 * A script for `dir/bin`. It finds `$real`, the next program of its name on PATH, and then runs `body`. If that is a
 * version manager which takes this script for the system's program, the search goes on after it.
 */
function shim(body: string): string {
  return `#!/bin/sh
bin=\${0%/*} name=\${0##*/} real= rest=:$PATH:
dir=\${bin%/*}
rest=:\${rest#*:"$bin":}
case $SANDPORCH_SHIM in "$$:$name:"*) rest=\${rest#*:"\${SANDPORCH_SHIM#*:*:}":}; esac
while [ -n "$rest" ] && [ -z "$real" ]; do
  folder=\${rest%%:*} rest=\${rest#*:}
  if [ "$folder" != "$bin" ] && [ -f "$folder/$name" ] && [ -x "$folder/$name" ]; then real=$folder/$name; fi
done
[ -n "$real" ] || { echo "$name: not found" >&2; exit 127; }
export SANDPORCH_SHIM="$$:$name:$folder"
${body}
exec "$real" "$@"
`;
}

/** A script often sets this variable outright, which drops the hook. */
const NODE_SHIM = shim(
  'case $NODE_OPTIONS in *"$dir/preload.cjs"*) ;; *) export NODE_OPTIONS="--require \\"$dir/preload.cjs\\" $NODE_OPTIONS"; esac',
);

export async function hooksFor({
  root,
  coverageOf,
  only,
  distDir = __dirname,
}: RecordRequest): Promise<Params<GuestMethods, 'recording.start'>> {
  const folder = join(distDir, 'hooks');
  const files: Record<string, string> = {};
  for (const name of await readdir(folder)) files[name] = await readFile(join(folder, name), 'utf8');
  files['settings.json'] = JSON.stringify({ root, coverageOf, only } satisfies HookSettings);
  return {
    files,
    shims: { node: NODE_SHIM },
    prepend: [
      { name: 'PATH', value: '{dir}/bin', separator: ':' },
      { name: 'NODE_OPTIONS', value: '--require "{dir}/preload.cjs"', separator: ' ' },
    ],
    homeFiles: {},
  };
}
