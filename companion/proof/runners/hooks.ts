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

// A script often sets these two variables outright, which drops the hook.
const NODE_SHIM = shim(`case $NODE_OPTIONS in *"$dir/preload.cjs"*) ;; *)
  export NODE_OPTIONS="--require \\"$dir/preload.cjs\\" $NODE_OPTIONS"
esac`);
const PYTHON_SHIM = shim(`case $PYTHONPATH in "$dir" | "$dir":*) ;; *)
  export PYTHONPATH="$dir\${PYTHONPATH:+:$PYTHONPATH}"
esac`);
const PYTHON_PROGRAMS = [
  ...'python python3 pytest py.test pytest-3 coverage uv poetry pipenv pdm hatch'.split(' '),
  ...Array.from({ length: 12 }, (_, index) => `python3.${index + 7}`),
];
/** A pytest that is called by its path bypasses the shim, so it writes JUnit XML. The hook removes this if it loads. */
const PYTEST_FALLBACK = '--junitxml="{dir}/logs/pytest.xml" -o junit_family=xunit1';

/** A shim that passes a test run to a hook. NODE_OPTIONS is renamed, since the helper's Node must ignore it. */
const handOver = (subcommands: string, hook: string): string =>
  shim(`[ -n "$SANDPORCH_INSIDE_TEST" ] || for word; do
  case $word in ${subcommands}) SANDPORCH_NODE_OPTIONS=$NODE_OPTIONS exec "$dir/helper-node" "$dir/${hook}" "$real" "$@"; esac
done`);

export async function hooksFor({
  root,
  coverageOf,
  only,
  distDir = __dirname,
}: RecordRequest): Promise<Params<GuestMethods, 'recording.start'>> {
  const folder = join(distDir, 'hooks');
  const files: Record<string, string> = {};
  for (const name of await readdir(folder)) files[name] = await readFile(join(folder, name), 'utf8');
  const settings: HookSettings = { root, coverageOf, only, pytestFallback: PYTEST_FALLBACK };
  return {
    files: { ...files, 'settings.json': JSON.stringify(settings) },
    shims: {
      node: NODE_SHIM,
      go: handOver('test', 'go-test.cjs'),
      cargo: handOver('test | t', 'cargo-test.cjs'),
      ...Object.fromEntries(PYTHON_PROGRAMS.map((name) => [name, PYTHON_SHIM])),
    },
    prepend: [
      { name: 'PATH', value: '{dir}/bin', separator: ':' },
      { name: 'NODE_OPTIONS', value: '--require "{dir}/preload.cjs"', separator: ' ' },
      { name: 'PYTHONPATH', value: '{dir}', separator: ':' },
      { name: 'PYTEST_ADDOPTS', value: PYTEST_FALLBACK, separator: ' ' },
      // Read from Maven 3.9.
      { name: 'MAVEN_ARGS', value: '--fail-at-end', separator: ' ' },
    ],
    gradleInitScript: 'rerun-tests.gradle',
  };
}
