// The `sandporch` program. Scripts call `exec` in loops, so this bundle holds that command alone.
import { join } from 'node:path';
import { addExecCommand } from './exec';
import { createParser, runCommandLine } from './parser';

if (process.argv[2] === 'exec') runCommandLine((cli) => createParser(cli, [['In the sandbox:', addExecCommand]]));
// eslint-disable-next-line @typescript-eslint/no-require-imports -- import() would start the slower module loader
else require(join(__dirname, 'commands.cjs'));
