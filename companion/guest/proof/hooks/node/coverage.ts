// Takes V8's block coverage of this thread, without spoiling a measurement that the project makes itself.
import type { Profiler } from 'inspector';
import { join } from 'path';
import { guarded, readdirSync, readFileSync, write } from '../log';
import { hasSeenProject, reportScripts } from './script-lines';
import { before } from './wrap';

type Callback = (error: Error | null, result?: unknown) => void;
interface Session {
  connect(): void;
  post(method: string, params?: object, done?: Callback): void;
}
interface Taken {
  result: Profiler.ScriptCoverage[];
}

/** Starts measuring. Gives a function that writes what has run since its last call. */
export function startCoverage(): (final: boolean) => void {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- it throws in a Node that was built without it
  const { Session } = require('inspector') as { Session: { new (): Session; prototype: Session } };
  const session = new Session();
  session.connect();
  const { post } = Session.prototype;
  /** In its own thread, the inspector answers before `post` returns. */
  const call = (method: string, params?: object): unknown => {
    let answer: unknown;
    post.call(session, method, params, (_error, result) => (answer = result));
    return answer;
  };
  const report = (taken: unknown): void => {
    let isDebugging = false;
    reportScripts((taken as Taken).result, (scriptId) => {
      isDebugging ||= Boolean(call('Debugger.enable'));
      return (call('Debugger.getScriptSource', { scriptId }) as { scriptSource: string } | undefined)?.scriptSource;
    });
    if (isDebugging) call('Debugger.disable');
  };

  // Taking the counts resets them for every inspector session. If another one is measuring, reuse its results.
  let othersState: 'none' | 'measuring' | 'stopped' = 'none';
  before(Session.prototype, 'post', (_session, args) => {
    if (args[0] === 'Profiler.startPreciseCoverage') othersState = 'measuring';
    if (args[0] === 'Profiler.stopPreciseCoverage') othersState = 'stopped';
    const done = args[args.length - 1] as Callback;
    if (args[0] !== 'Profiler.takePreciseCoverage' || typeof done !== 'function') return;
    args[args.length - 1] = ((error, taken) => (guarded(() => report(taken)), done(error, taken))) as Callback;
  });

  const projectsFolder = process.env.NODE_V8_COVERAGE;
  if (!projectsFolder) {
    call('Profiler.enable');
    call('Profiler.startPreciseCoverage', { callCount: true, detailed: true });
  }
  return (final) => {
    if (othersState === 'none') {
      report(projectsFolder ? takeThroughFolder(projectsFolder) : call('Profiler.takePreciseCoverage'));
    }
    if (hasSeenProject) write({ type: 'nodeCoverage', final });
  };
}

/** c8 and Node's own coverage add up every file in that folder, so one more does them no harm. */
function takeThroughFolder(folder: string): unknown {
  /* eslint-disable @typescript-eslint/no-require-imports -- few processes need them */
  const { threadId } = require('worker_threads') as typeof import('worker_threads');
  (require('v8') as typeof import('v8')).takeCoverage();
  /* eslint-enable @typescript-eslint/no-require-imports */
  const own = new RegExp(`^coverage-${process.pid}-\\d+-${threadId}\\.json$`);
  const names = readdirSync(folder).filter((name) => own.test(name));
  const taken = JSON.parse(readFileSync(join(folder, names.sort().pop() ?? ''), 'utf8')) as unknown;
  // Node writes again at the exit, and would replace a file of the same millisecond.
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2);
  return taken;
}
