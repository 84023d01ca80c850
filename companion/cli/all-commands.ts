// Every command, as a bundle that main.ts loads.
import { runCommandLine } from './parser';
import { buildProgram } from './program';

runCommandLine(buildProgram);
