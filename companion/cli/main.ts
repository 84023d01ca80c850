// The `sandporch` program. Scripts call `exec` in loops, so that command has a small bundle of its own.
import { join } from 'node:path';

// eslint-disable-next-line @typescript-eslint/no-require-imports -- import() would start the slower module loader
require(join(__dirname, process.argv[2] === 'exec' ? 'exec.cjs' : 'commands.cjs'));
