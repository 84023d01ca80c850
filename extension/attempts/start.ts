import * as vscode from 'vscode';
import { BUILT_IN } from '../../companion/protocol/agent-choice';
import { LIMITS } from '../../companion/protocol/limits';
import type { Params } from '../../companion/protocol/link/methods';
import type { Methods } from '../../companion/protocol/methods';
import type { Services } from '../services';
import { pickAgent } from '../start/agents';
import type { Draft, Several } from '../start/draft';
import { pickModel } from '../start/models';
import { excerpt } from '../text';

type Worker = Several['others'][number];

const COUNTS = [2, 3, 4, 6, 8];

/** The line of the start dialog. A project in Sandporch's own storage takes work unasked, so it has no rivals. */
export function severalField(draft: Draft): (vscode.QuickPickItem & { change(): Promise<void> }) | undefined {
  const { several, place } = draft;
  if (place.dir === undefined || place.project) return undefined;
  const others = several?.others.map(({ agent, model }) => model?.id ?? agent?.name).join(', ');
  return {
    label: several ? '$(versions) Attempts' : '$(versions) Try several…',
    description: several
      ? excerpt(`${several.count}${others ? `, also with ${others}` : ''}`, 200)
      : "and choose by each other's tests",
    change: () => change(draft),
  };
}

async function change(draft: Draft): Promise<void> {
  const { count = 1, others = [] } = draft.several ?? {};
  const setCount = (wanted: number): void =>
    void (draft.several = wanted > 1 ? { count: wanted, others: others.slice(0, wanted - 1) } : undefined);
  const add = (worker: Worker | undefined): void => {
    const all = worker ? [...others, worker].slice(0, LIMITS.attempts - 1) : others;
    if (worker) draft.several = { count: Math.max(count, all.length + 1), others: all };
  };
  const builtIn = async (): Promise<Worker | undefined> => {
    const model = await pickModel(draft.services);
    return model && { agent: { name: BUILT_IN }, model };
  };
  const installed = async (): Promise<Worker | undefined> => {
    const agent = await pickAgent(draft);
    return agent?.name === BUILT_IN ? builtIn() : agent && { agent };
  };
  const picked = await vscode.window.showQuickPick(
    [
      ...COUNTS.map((one) => ({ label: `${one} attempts`, choose: async () => setCount(one) })),
      { label: '$(sparkle) Mix in another model…', choose: async () => add(await builtIn()) },
      { label: '$(hubot) Mix in another agent…', choose: async () => add(await installed()) },
      ...(count > 1 ? [{ label: 'Just one', choose: async () => setCount(1) }] : []),
    ],
    { title: 'Try several', placeHolder: 'Each attempt is a session of its own, and costs as much as one' },
  );
  await picked?.choose();
}

export async function startAttempts(
  { companion, groups, grids }: Services,
  { dir = '', task = '', ...request }: Params<Methods, 'session.start'>,
  { count, others }: Several,
): Promise<void> {
  const status = await companion.request('attempts.start', { ...request, dir, task, count, workers: [{}, ...others] });
  groups.update(status);
  grids.show(status);
}
