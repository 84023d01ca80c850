// The `exec` command, as a bundle that main.ts loads.
import { addExecCommand } from './exec';
import { createParser, runCommandLine } from './parser';

runCommandLine((cli) => createParser(cli, [['In the sandbox:', addExecCommand]]));
