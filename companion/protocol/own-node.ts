import type { Environment } from './shapes';

/**
 * What a program needs in its environment to run on `process.execPath`.
 * In desktop VS Code that is the editor, which acts as Node only when told to. Its `fs` would also show
 * each `.asar` file as a folder. Worker threads read the second variable anew, so it stays in the process's environment.
 */
export const OWN_NODE_ENV: Environment = process.versions.electron
  ? { ELECTRON_RUN_AS_NODE: '1', ELECTRON_NO_ASAR: '1' }
  : {};

/** For the user's commands: these variables would break an Electron program of theirs. */
export function withoutOwnNodeEnv(env: NodeJS.ProcessEnv): Environment {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !(name in OWN_NODE_ENV))) as Environment;
}
