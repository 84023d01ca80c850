// The small programs that make a guest runtime, and that start from it.

/**
 * For `node -e`, with a folder to fill and node-pty's binary as arguments. It copies the Node that runs it, with the
 * loader and every library that the two need.
 */
export const COLLECT = `
const fs = require('fs'), path = require('path');
const [out, pty] = process.argv.slice(1);
process.dlopen({ exports: {} }, pty);
const copy = (from, to) => {
  fs.mkdirSync(path.dirname(path.join(out, to)), { recursive: true });
  fs.copyFileSync(from, path.join(out, to), fs.constants.COPYFILE_FICLONE);
  fs.chmodSync(path.join(out, to), 0o755);
};
copy(process.execPath, 'lib/node');
for (const file of process.report.getReport().sharedObjects) {
  const name = path.basename(file);
  if (!path.isAbsolute(file) || name === 'pty.node') continue;
  copy(file, 'lib/' + name);
  if (/^ld(-|64)/.test(name)) fs.linkSync(path.join(out, 'lib', name), path.join(out, 'lib/loader'));
}
fs.accessSync(path.join(out, 'lib/loader'));
`;

/** An image's variables that would be applied to the wrong Node or the wrong C library. */
const HIDDEN_VARIABLES = ['NODE_OPTIONS', 'NODE_EXTRA_CA_CERTS', 'LD_PRELOAD', 'LD_AUDIT', 'OPENSSL_CONF'];

/** Runs the runtime's Node in any root that has a shell. It needs no other program, and leaves no variable behind. */
export const NODE_LAUNCHER = `#!/bin/sh
${HIDDEN_VARIABLES.map((name) => `[ -z "$${name}" ] || export PORCH_ASIDE_${name}="$${name}"`).join('\n')}
unset ${HIDDEN_VARIABLES.join(' ')}
lib=\${0%/*}/lib
exec "$lib/loader" --library-path "$lib" "$lib/node" --openssl-config=/dev/null "$@"
`;
