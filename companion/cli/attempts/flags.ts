import { type Command, Option } from 'commander';
import { BUILT_IN } from '../../protocol/agent-choice';
import { SandporchError } from '../../protocol/errors';
import { LIMITS } from '../../protocol/limits';
import type { GroupRequest } from '../../protocol/methods/attempts';
import { wholeNumber } from '../arguments';
import { optionsFrom, type SessionFlags } from '../session-flags';

export interface AttemptFlags {
  attempts?: number;
  first?: boolean;
  parallel?: number;
}

export type Several = Pick<GroupRequest, 'count' | 'workers' | 'first' | 'parallel'>;

type Named = Pick<SessionFlags, 'agent' | 'model'>;

/** Adds the flags, and gives the function that parts them from those of one session. */
export function addAttemptFlags(
  command: Command,
): (all: SessionFlags & AttemptFlags) => { flags: SessionFlags; several?: Several } {
  // The parser keeps only the last of each, and the order between the two matters.
  const named: Named[] = [];
  command
    .on('option:agent', (agent: string) => named.push({ agent }))
    .on('option:model', (model: string) => named.push({ model }))
    .optionsGroup('Several attempts:')
    .addOption(
      new Option('--attempts <count>', 'try this often, and choose by the tests; repeat --model or --agent to mix them')
        .argParser(wholeNumber(1, LIMITS.attempts))
        .conflicts('project'),
    )
    .option('--first', 'stop at the first attempt that is proven')
    .option('--parallel <count>', 'how many work at once (default: as many as there is room for)', wholeNumber(1))
    .optionsGroup('Options:');
  return ({ attempts: count, first = false, parallel, ...flags }) => {
    if (count === undefined) {
      if (!first && parallel === undefined) return { flags };
      throw new SandporchError('usage', `--${first ? 'first' : 'parallel'} is for several attempts. Add --attempts N.`);
    }
    const each = flagsOfWorkers(pairUp(named), flags);
    const workers = each.map(optionsFrom).map(({ agent, model }) => ({ agent, model }));
    // One worker may leave its model to the settings, as a single session does.
    return { flags: each[0] ?? flags, several: { count, first, parallel, workers: workers.length > 1 ? workers : [] } };
  };
}

/** A model with no provider is that of the agent beside it. One with a provider is a worker of its own. */
function pairUp(named: Named[]): Named[] {
  const isBare = (one?: Named): boolean => one?.model !== undefined && !one.model.includes('/');
  const [only, ...more] = named.filter(({ agent }) => agent !== undefined);
  let agent = more.length === 0 ? only?.agent : undefined;
  return named.flatMap((one, at) => {
    agent = one.agent ?? agent;
    if (one.agent === undefined) return isBare(one) ? { ...one, agent } : one;
    const hasModel = more.length === 0 ? named.some(isBare) : isBare(named[at + 1]);
    return hasModel || (one.agent === BUILT_IN && named[at + 1]?.model !== undefined) ? [] : one;
  });
}

/** Each gets the flags that can apply to it. */
function flagsOfWorkers(workers: Named[], flags: SessionFlags): SessionFlags[] {
  const { agent, model, agentMode, agentLogin, baseUrl, api, effort, ...common } = flags;
  const isBuiltIn = (one: Named): boolean => (one.agent ?? BUILT_IN) === BUILT_IN;
  const hasModels = workers.some(isBuiltIn);
  if (workers.length < 2) return workers.map((one) => ({ ...flags, agent: undefined, model: undefined, ...one }));
  const services = workers
    .filter((one) => isBuiltIn(one) === hasModels)
    .map((one) => one.agent ?? one.model?.split('/')[0]);
  if (baseUrl !== undefined && new Set(services).size > 1) {
    const message = `--base-url would get the keys of ${[...new Set(services)].join(' and ')}. Mix only the models of one provider with it.`;
    throw new SandporchError('usage', message);
  }
  return workers.map((one) =>
    isBuiltIn(one)
      ? { ...common, ...one, baseUrl, api, effort }
      : { ...common, ...one, agentMode, agentLogin, ...(!hasModels && { baseUrl, api, effort }) },
  );
}
