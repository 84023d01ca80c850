import * as vscode from 'vscode';
import { capabilitiesOf } from '../../companion/protocol/sandboxes';
import type { Draft } from './draft';
import { askToApprove, changeModel, fieldsOf } from './fields';
import type { Field } from './field';

const START = {
  label: '$(play) Start',
  description: 'The agent works on a copy. Your files stay as they are.',
  alwaysShow: true,
};
type Item = typeof START | Field;

/** Asks for the task, shows under it what the session will use, and calls `start` unless the user backs out. */
export async function showStartDialog(draft: Draft, start: () => Promise<void>): Promise<void> {
  for (;;) {
    // It stays open until the session's tab does, or a second Enter would land in the user's file.
    const box = vscode.window.createQuickPick<Item>();
    try {
      const picked = await ask(box, draft);
      if (!picked) return;
      box.busy = true;
      if ('change' in picked) await picked.change();
      const ready = picked === START && (await settle(draft));
      await draft.remember();
      if (ready) return await start();
    } finally {
      box.dispose();
    }
  }
}

/** Asks for approval of the settings, and then for a model if there is none. False if the user backed out. */
async function settle(draft: Draft): Promise<boolean> {
  if (!(await settleSettings(draft))) return false;
  if (!draft.model && !draft.agent) await changeModel(draft);
  return Boolean(draft.model ?? draft.agent);
}

/** Asks about the project's settings, if they wait for approval. False if the user backed out. */
export async function settleSettings(draft: Draft): Promise<boolean> {
  const { pending, sandbox, choices } = draft;
  // With the tools and dependencies of this machine at hand, a proposal is not worth a question.
  const usesHostPrograms = sandbox && capabilitiesOf(sandbox).programs === 'host-system';
  const needed = pending && (pending.file !== undefined || !usesHostPrograms);
  return !needed || choices.declined === pending.digest || askToApprove(draft);
}

async function ask(box: vscode.QuickPick<Item>, draft: Draft): Promise<Item | undefined> {
  box.title = 'Start a Sandporch session';
  box.placeholder = draft.place.source ? 'Anything to add? Press Enter to start' : 'What should the agent do?';
  box.value = draft.task;
  box.ignoreFocusOut = box.busy = true;
  box.items = [START];
  // The text is a task and not a filter, so the lines keep their order. The option is not in the typings yet.
  Object.assign(box, { sortByLabel: false });
  // The user types while the companion starts and looks at the project.
  const inspected = draft.inspect().then(() => {
    box.items = [START, ...fieldsOf(draft).map((field) => ({ ...field, alwaysShow: true }))];
    box.busy = false;
  });
  const picked = await new Promise<Item | undefined>((resolve, reject) => {
    inspected.catch(reject);
    box.onDidHide(() => resolve(undefined));
    box.onDidChangeValue((task) => (draft.task = task));
    box.onDidAccept(() => {
      const [item = START] = box.selectedItems;
      if (item !== START || draft.task.trim() || draft.place.source) resolve(item);
      else box.placeholder = 'Type the task first, such as "Fix the failing test"';
    });
    box.show();
  });
  const hasSeenFields = !box.busy;
  if (picked) await inspected;
  // A warning about the attached files must be seen before it is too late.
  const hasWarning = draft.ignored.length + draft.filesElsewhere.length > 0;
  if (picked && hasWarning && !hasSeenFields) return { label: '', change: async () => undefined };
  return picked;
}
