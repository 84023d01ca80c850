import { guarded, inProject, write } from '../log';
import { mainFile } from './process';
import { before } from './wrap';

/** Notes where the project's code ends this process with status 0. */
export function watchExits(): void {
  let isExiting = false;
  const note = (_process: unknown, [code]: unknown[]): void => {
    const place = !isExiting && Number(code ?? process.exitCode ?? 0) === 0 && callerInProject();
    isExiting = true;
    if (place) write({ type: 'exit', ...place, main: mainFile });
  };
  before(process, 'exit', note);
  before(process as unknown as { reallyExit(): void }, 'reallyExit', note);
}

/** Libraries wrap `process.exit`, so the caller may be a few frames down. */
function callerInProject(): { file: string; line: number } | undefined {
  for (const frame of (new Error().stack ?? '').split('\n')) {
    const [, place, line] =
      /(?:\(|at (?:async )?)((?:(?:file:\/\/)?\/|[A-Za-z]:[\\/]).*):(\d+):\d+\)?$/.exec(frame) ?? [];
    const file = guarded(() => inProject(place));
    if (file) return { file, line: Number(line) };
  }
  return undefined;
}
