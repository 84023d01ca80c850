import * as vscode from 'vscode';
import { messageOf } from '../../companion/protocol/errors';
import { FORGE_REFERENCE } from '../../companion/protocol/forges';
import { inEditorWords } from '../editor-words';
import { tokenIn } from '../keys';
import { excerpt } from '../text';
import type { Draft, Place } from './draft';
import type { Field } from './field';

type Source = NonNullable<Place['source']>;
type Item = vscode.QuickPickItem & { source?: Source; run?(): Promise<unknown> };

const KINDS = {
  issue: { what: 'issues', icon: '$(issues)', label: 'Issue', title: 'The issue to resolve' },
  pr: {
    what: 'pullRequests',
    icon: '$(git-pull-request)',
    label: 'Pull request',
    title: 'The pull request to continue',
  },
} as const;

/** The start dialog's line for the issue or the pull request that the task comes from. */
export function sourceField(draft: Draft): Field | undefined {
  const { dir, project, source } = draft.place;
  if (dir === undefined || project !== undefined) return undefined;
  if (source) {
    return {
      label: `${KINDS[source.kind].icon} ${KINDS[source.kind].label}`,
      description: `${source.label} (select to leave out)`,
      change: async () => (draft.place = { ...draft.place, source: undefined }),
    };
  }
  return {
    label: '$(issues) Issue or pull request',
    description: 'none',
    async change() {
      const ways = (['issue', 'pr'] as const).map((of) => ({ of, label: `${KINDS[of].icon} ${KINDS[of].label}` }));
      const way = await vscode.window.showQuickPick(ways, { title: 'Take the task from' });
      const picked = way && (await pickSource(draft, dir, way.of));
      // A pull request brings its own commit.
      if (picked) draft.place = { ...draft.place, source: picked, ...(picked.kind === 'pr' && { base: undefined }) };
    },
  };
}

/** Lists the open ones, and takes any number or address that is typed. Undefined if the user backed out. */
async function pickSource(draft: Draft, dir: string, kind: Source['kind']): Promise<Source | undefined> {
  const box = vscode.window.createQuickPick<Item>();
  let listed: Item[] = [];
  const show = (): void => {
    const reference = FORGE_REFERENCE.exec(box.value.trim())?.[0];
    const isListed = listed.some(({ source }) => source?.label.startsWith(`#${reference?.replace(/^[#!]/, '')} `));
    const typed = reference && !isListed ? [{ label: reference, source: { kind, reference, label: reference } }] : [];
    box.items = [...typed, ...listed];
  };
  Object.assign(box, { title: KINDS[kind].title, placeholder: 'Search, or type a number or an address' });
  box.busy = box.ignoreFocusOut = true;
  let isOpen = true;
  void listItems(draft, dir, kind).then((items) => {
    if (!isOpen) return;
    listed = items;
    box.busy = false;
    show();
  });
  const picked = await new Promise<Item | undefined>((resolve) => {
    box.onDidChangeValue(show);
    box.onDidHide(() => resolve(undefined));
    box.onDidAccept(() => {
      const [item] = box.selectedItems;
      if (item?.source ?? item?.run) resolve(item);
    });
    box.show();
  });
  isOpen = false;
  box.dispose();
  return picked?.run && (await picked.run()) ? pickSource(draft, dir, kind) : picked?.source;
}

async function listItems({ services: { companion, keys } }: Draft, dir: string, kind: Source['kind']): Promise<Item[]> {
  try {
    const open = await companion.request('forge.list', { dir, what: KINDS[kind].what, env: await keys.environment() });
    if (open.length === 0) return [{ label: '$(info) None is open' }];
    return open.map(({ number, title, author }) => {
      const label = `#${number} ${excerpt(title, 100).replaceAll('$(', '\\$(')}`;
      return { label, description: author, source: { kind, reference: String(number), label } };
    });
  } catch (error) {
    const token = tokenIn(messageOf(error));
    const detail = inEditorWords(messageOf(error)).text;
    if (token) return [{ label: '$(key) Set Token', detail, run: () => keys.askFor(token) }];
    return [{ label: '$(warning) Try Again', detail, run: async () => true }];
  }
}
