import { withSlashes } from '../../../relative-path';
import { guarded, inProject, isNested, markChildrenAsNested, realpathSync } from '../log';

/** The script that this process was started with. `node test` may mean `test.js`. */
export const mainPath = guarded(() => withSlashes(realpathSync(require.resolve(process.argv[1] ?? '')))) ?? '';
export const mainFile = inProject(mainPath);

let owner: string | undefined;

/**
 * Whether to record this runner's results. Only the first runner in a process is recorded. Any other that starts
 * there or in a child is being run by one of its tests.
 */
export function claimProcess(runner: string): boolean {
  if (isNested) return false;
  if (!owner) markChildrenAsNested();
  return (owner ??= runner) === runner;
}

export function isNamedAsTest(file: string): boolean {
  return /[._-](test|spec)\.\w+$|(^|\/)test[._-][^/]*$/.test(file);
}
